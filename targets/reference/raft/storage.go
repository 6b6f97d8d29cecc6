package raft

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"log"
	"slices"
	"strings"
)

const (
	snapshotName  = "snapshot"
	segmentFormat = "%010d.wal"
	tempSuffix    = ".tmp"
)

// storage keeps a snapshot and a write-ahead log in a folder. What a method was given is durable when it returns.
// After an error nothing is known of the disk, and the server must stop.
type storage struct {
	folder folder
	logger *log.Logger

	segments       []string // oldest first
	number         int      // of the last segment
	tail           file
	used, capacity int // in sectors

	// These are the rules that a planted bug can replace.
	mayDrop        func(error) bool
	reconcile      func(*recovered) error
	isSnapshot     func(name string) bool
	publishSegment func(name string, data []byte, size int) (file, error)
	needsSync      func(record) bool
	intact         func(data []byte, checksum uint32) bool
}

type recovered struct {
	state    hardState
	snapshot snapshot
	log      raftLog
}

func newStorage(f folder, logger *log.Logger) *storage {
	s := &storage{folder: f, logger: logger, mayDrop: mayDrop, reconcile: reconcile, isSnapshot: isSnapshot, needsSync: needsSync, intact: intact}
	s.publishSegment = s.publish
	return s
}

// load reads the folder. The next write must be a checkpoint: that leaves any torn record behind,
// and makes durable what an earlier process wrote and did not live to sync.
func (s *storage) load() (found recovered, err error) {
	// The checkpoint will rest on the snapshot, whose name may not be durable yet.
	if err := s.folder.sync(); err != nil {
		return found, err
	}
	names, err := s.folder.list()
	if err != nil {
		return found, err
	}
	for _, name := range names {
		switch {
		case s.isSnapshot(name):
			found.snapshot, err = s.readSnapshot(name)
		case strings.HasSuffix(name, tempSuffix):
			err = s.folder.remove(name)
		case strings.HasSuffix(name, ".wal"):
			s.segments = append(s.segments, name)
			_, err = fmt.Sscanf(name, segmentFormat, &s.number)
		}
		if err != nil {
			return found, fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(s.segments) == 0 && found.snapshot.Index == 0 {
		return found, nil
	}
	if err := s.replay(&found); err != nil {
		return found, err
	}
	err = s.reconcile(&found)
	return found, err
}

// isSnapshot leaves out the temporary file, which a crash may have left half written.
func isSnapshot(name string) bool { return name == snapshotName }

// replay reads the log from its last checkpoint on.
func (s *storage) replay(found *recovered) error {
	var records []record
	for i := len(s.segments) - 1; len(records) == 0 || records[0].Base == nil; i-- {
		if i < 0 {
			return errors.New("the start of the log is missing")
		}
		data, err := s.folder.read(s.segments[i])
		if err != nil {
			return err
		}
		earlier, err := parseSegment(data)
		if s.mayDrop(err) && i == len(s.segments)-1 {
			s.logger.Printf("dropping a torn record at the end of %s", s.segments[i])
		} else if err != nil {
			return fmt.Errorf("%s: %w", s.segments[i], err)
		}
		records = append(earlier, records...)
	}
	found.log = raftLog{base: records[0].Base.Index, baseTerm: records[0].Base.Term}
	for _, r := range records {
		if len(r.Entries) > 0 && (r.Entries[0].Index <= found.log.base || r.Entries[0].Index > found.log.lastIndex()+1) {
			return fmt.Errorf("the log goes from index %d to %d", found.log.lastIndex(), r.Entries[0].Index)
		}
		found.state = r.State
		found.log.put(r.Entries...)
	}
	return nil
}

// mayDrop says that what ends the log is a torn record, which was never acknowledged.
func mayDrop(err error) bool { return errors.Is(err, errTorn) }

// reconcile makes the log begin where the snapshot ends. After a crash between a snapshot and its
// checkpoint, the log begins earlier. If the snapshot was a leader's, the log may also end earlier.
func reconcile(found *recovered) error {
	if found.snapshot.Index < found.log.base {
		return fmt.Errorf("the log begins after index %d, but the snapshot ends at %d", found.log.base, found.snapshot.Index)
	}
	found.log.discardThrough(found.snapshot.Index, found.snapshot.Term)
	return nil
}

func (s *storage) append(r record) error {
	payload := encode(r)
	if s.used+sectorsFor(payload) > s.capacity {
		return s.startSegment(payload)
	}
	if _, err := s.tail.WriteAt(frame(payload, s.capacity), int64(s.used)*sectorSize); err != nil {
		return err
	}
	s.used += sectorsFor(payload)
	if !s.needsSync(r) {
		return nil
	}
	return s.tail.Sync()
}

// needsSync holds even for a record without entries, since that has a new term or a vote (Figure 2).
func needsSync(record) bool { return true }

// checkpoint starts a segment with a record that has a Base, and deletes the others.
func (s *storage) checkpoint(r record) error {
	old := len(s.segments)
	if err := s.startSegment(encode(r)); err != nil {
		return err
	}
	for _, name := range s.segments[:old] {
		if err := s.folder.remove(name); err != nil {
			return err
		}
	}
	s.segments = slices.Delete(s.segments, 0, old)
	return nil
}

func (s *storage) startSegment(payload []byte) error {
	name, capacity := fmt.Sprintf(segmentFormat, s.number+1), sectorsFor(payload)+segmentSectors
	f, err := s.publishSegment(name, frame(payload, capacity), capacity*sectorSize)
	if err != nil {
		return err
	}
	s.close()
	s.segments, s.number = append(s.segments, name), s.number+1
	s.tail, s.used, s.capacity = f, sectorsFor(payload), capacity
	return nil
}

// close can lose nothing, since every write has been synced.
func (s *storage) close() {
	if s.tail != nil {
		s.tail.Close()
	}
}

// publish makes a file of that size which begins with data. It appears under its name whole, or not at all.
func (s *storage) publish(name string, data []byte, size int) (_ file, err error) {
	f, err := s.folder.open(name + tempSuffix)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			f.Close()
		}
	}()
	if err := f.Truncate(int64(size)); err != nil {
		return nil, err
	}
	if _, err := f.WriteAt(data, 0); err != nil {
		return nil, err
	}
	if err := f.Sync(); err != nil {
		return nil, err
	}
	if err := s.folder.rename(name+tempSuffix, name); err != nil {
		return nil, err
	}
	return f, s.folder.sync()
}

// saveSnapshot writes it as JSON, followed by a checksum.
func (s *storage) saveSnapshot(snap snapshot) error {
	data := encode(snap)
	data = binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
	f, err := s.publish(snapshotName, data, len(data))
	if err != nil {
		return err
	}
	return f.Close()
}

func (s *storage) readSnapshot(name string) (snap snapshot, err error) {
	data, err := s.folder.read(name)
	if err != nil {
		return snap, err
	}
	end := len(data) - crc32.Size
	if end <= 0 || !s.intact(data[:end], binary.BigEndian.Uint32(data[end:])) {
		return snap, fmt.Errorf("%w: wrong checksum", errDamaged)
	}
	err = json.Unmarshal(data[:end], &snap)
	return snap, err
}

// intact catches damage that leaves the JSON well formed.
func intact(data []byte, checksum uint32) bool { return crc32.Checksum(data, castagnoli) == checksum }
