package wire

import (
	"encoding/binary"
	"fmt"
	"io"
)

// MaxLine is the length of the longest message.
const MaxLine = 8 << 20

const (
	headerSize = 13
	maxFrame   = 256 << 20
)

// Kind says what a frame's N and Data are.
type Kind byte

// The kinds of frame. Times are on the nodes' clock.
const (
	Value   Kind = iota // Data is from Encode
	Line                // Data is a message; between agents, N is its number on the link
	Log                 // N is the time; Data is the program's name, a zero byte and the text
	Exit                // Data is an encoded cluster.Exit
	Fired               // N is the time; Data is Number(id)
	Stall               // N is the end; Data is Number(start)
	Barrier             // N counts up
	Lost                // between agents: message N reached the agent but not its program
	Event               // N is the time; Data is the class
)

// Frame is the unit of every stream but a dialled one.
type Frame struct {
	Kind Kind
	N    int64
	Data []byte
}

// Number returns n as a frame's Data.
func Number(n int64) []byte { return binary.AppendVarint(nil, n) }

// Number returns the number that the frame's Data holds.
func (f Frame) Number() int64 {
	n, _ := binary.Varint(f.Data)
	return n
}

// Append appends the frame's bytes to buf.
func (f Frame) Append(buf []byte) []byte {
	buf = append(buf, byte(f.Kind))
	buf = binary.BigEndian.AppendUint64(buf, uint64(f.N))
	buf = binary.BigEndian.AppendUint32(buf, uint32(len(f.Data)))
	return append(buf, f.Data...)
}

// Read reads the next frame, and no byte beyond it. The caller owns its Data.
func Read(r io.Reader) (Frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return Frame{}, err
	}
	size := binary.BigEndian.Uint32(header[9:])
	if size > maxFrame {
		return Frame{}, fmt.Errorf("a frame of %d bytes is too long", size)
	}
	frame := Frame{Kind: Kind(header[0]), N: int64(binary.BigEndian.Uint64(header[1:])), Data: make([]byte, size)}
	_, err := io.ReadFull(r, frame.Data)
	return frame, err
}
