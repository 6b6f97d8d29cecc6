package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io"
	"reflect"
	"sync"
)

// A gob stream begins with a description of its type, which costs far more to read than a value does. So a value
// travels behind a primer, which is a stream with the type's zero value, and each end keeps a coder that has had that primer.
var encoders, decoders sync.Map

type encoder struct {
	sync.Mutex
	*gob.Encoder
	out    bytes.Buffer
	primer []byte
}

type decoder struct {
	sync.Mutex
	*gob.Decoder
	in bytes.Reader
}

// primed tells decoders apart. Two processes may give one type different numbers.
type primed struct {
	reflect.Type
	primer string
}

func (e *encoder) write(value any) []byte {
	defer func() { e.out = bytes.Buffer{} }()
	if err := e.Encode(value); err != nil {
		panic(err) // only a type can be wrong, never a value
	}
	return e.out.Bytes()
}

// Encode returns the bytes of one of this package's types, or of cluster's. It must hold no interface.
func Encode[T any](value T) []byte {
	kept, _ := encoders.LoadOrStore(reflect.TypeFor[T](), &encoder{})
	e := kept.(*encoder)
	e.Lock()
	defer e.Unlock()
	if e.Encoder == nil {
		e.Encoder = gob.NewEncoder(&e.out)
		e.primer = e.write(new(T))
	}
	e.out.Write(binary.AppendUvarint(nil, uint64(len(e.primer))))
	e.out.Write(e.primer)
	return e.write(value)
}

// Decode is the inverse of Encode.
func Decode[T any](data []byte) (value T, err error) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return value, errors.New("a value is cut short")
	}
	primer, data := data[n:][:size], data[n:][size:]
	kept, _ := decoders.LoadOrStore(primed{reflect.TypeFor[T](), string(primer)}, &decoder{})
	d := kept.(*decoder)
	d.Lock()
	defer d.Unlock()
	if d.Decoder == nil {
		d.Decoder = gob.NewDecoder(&d.in)
		d.in.Reset(primer)
		err = d.Decode(new(T))
	}
	if d.in.Reset(data); err == nil {
		err = d.Decode(&value)
	}
	if err != nil {
		d.Decoder = nil
	}
	return value, err
}

// Send writes a value as one frame.
func Send[T any](w io.Writer, value T) error {
	_, err := w.Write(Frame{Kind: Value, Data: Encode(value)}.Append(nil))
	return err
}

// Receive reads what Send wrote.
func Receive[T any](r io.Reader) (value T, err error) {
	frame, err := Read(r)
	if err != nil {
		return value, err
	}
	return Decode[T](frame.Data)
}
