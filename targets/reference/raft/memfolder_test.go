package raft

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
)

var errInjected = errors.New("injected disk error")

// memFolder is a folder that can lose power, with strict directories.
type memFolder struct {
	names, durable map[string]*memFile
	// failsAt picks one call that changes something. It fails, and changes nothing.
	failsAt func(call, name string) bool
	// damaged says that a server may refuse to start from it.
	damaged bool
}

type memFile struct {
	folder        *memFolder
	name          string
	data, durable []byte
	dirty         []int // the offsets of unsynced sectors
}

func newMemFolder() *memFolder {
	return &memFolder{names: map[string]*memFile{}, durable: map[string]*memFile{}}
}

func (d *memFolder) try(call, name string, change func()) error {
	if d.failsAt != nil && d.failsAt(call, name) {
		d.failsAt = nil
		return errInjected
	}
	change()
	return nil
}

// losePower keeps each unsynced sector, and all the unsynced names, with that probability.
func (d *memFolder) losePower(random *rand.Rand, keep float64) {
	if random.Float64() >= keep {
		d.names = maps.Clone(d.durable)
	}
	d.durable = maps.Clone(d.names)
	for _, name := range slices.Sorted(maps.Keys(d.names)) {
		f := d.names[name]
		if f.dirty = slices.DeleteFunc(f.dirty, func(int) bool { return random.Float64() >= keep }); len(f.dirty) > 0 {
			f.writeBack()
		}
		f.data = slices.Clone(f.durable)
	}
}

// damage flips a bit in the last byte of the file that is not zero.
func (d *memFolder) damage(name string) {
	f := d.names[name]
	f.data[len(bytes.TrimRight(f.data, "\x00"))-1] ^= 1
	f.durable, d.damaged = slices.Clone(f.data), true
}

func (d *memFolder) list() ([]string, error) { return slices.Sorted(maps.Keys(d.names)), nil }

func (d *memFolder) read(name string) ([]byte, error) { return d.names[name].data, nil }

func (d *memFolder) open(name string) (file, error) {
	err := d.try("open", name, func() {
		if d.names[name] == nil {
			d.names[name] = &memFile{folder: d, name: name}
		}
	})
	return d.names[name], err
}

func (d *memFolder) rename(from, to string) error {
	return d.try("rename", to, func() {
		d.names[to] = d.names[from]
		delete(d.names, from)
	})
}

func (d *memFolder) remove(name string) error {
	return d.try("remove", name, func() { delete(d.names, name) })
}

func (d *memFolder) sync() error {
	return d.try("sync", ".", func() { d.durable = maps.Clone(d.names) })
}

func resized(data []byte, size int) []byte {
	if size <= len(data) {
		return data[:size]
	}
	return append(data, make([]byte, size-len(data))...)
}

func (f *memFile) WriteAt(data []byte, offset int64) (int, error) {
	return len(data), f.folder.try("write", f.name, func() {
		copy(f.data[offset:][:len(data)], data)
		for at := 0; at < len(data); at += sectorSize {
			f.dirty = append(f.dirty, int(offset)+at)
		}
	})
}

func (f *memFile) Truncate(size int64) error {
	return f.folder.try("truncate", f.name, func() { f.data = resized(f.data, int(size)) })
}

func (f *memFile) Sync() error { return f.folder.try("sync", f.name, f.writeBack) }

func (f *memFile) writeBack() {
	f.durable = resized(f.durable, len(f.data))
	for _, at := range f.dirty {
		copy(f.durable[at:], f.data[at:min(at+sectorSize, len(f.data))])
	}
	f.dirty = nil
}

func (f *memFile) Close() error { return nil }
