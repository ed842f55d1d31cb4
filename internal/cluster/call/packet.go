package call

import "encoding/binary"

// kind is what a packet does.
type kind byte

const (
	// alive carries nothing but its header. As a call's first packet, it opens the call.
	alive kind = iota
	// part is a piece of a message that a later packet continues.
	part
	// last is a whole message, or its last piece.
	last
	// closed says that all has been sent.
	closed
	// failed ends the call with an error. Its number is not checked.
	failed
)

const (
	// headerBytes is the size of a packet without its sender's address and its data.
	headerBytes = 27
	// overhead is what a piece costs beyond its data, so that empty messages fill the window too.
	overhead = 64
)

// key names one side of a call.
type key struct {
	peer string
	id   uint64
	// caller says that this side started the call, and so chose the id.
	caller bool
}

// packet is the unit that a transport carries.
type packet struct {
	kind kind
	// number counts the packets that this side has sent on the call, so that a loss shows.
	number uint64
	// taken is the cost of all the pieces that the sender has read.
	taken uint64
	data  []byte
}

func (p packet) cost() uint64 { return uint64(len(p.data)) + overhead }

// encode writes a packet of one side of a call, at an address.
func (p packet) encode(side key, from string) []byte {
	b := make([]byte, 3, headerBytes+len(from)+len(p.data))
	b[0], b[1] = byte(p.kind), byte(len(from))
	if side.caller {
		b[2] = 1
	}
	for _, n := range [...]uint64{side.id, p.number, p.taken} {
		b = binary.LittleEndian.AppendUint64(b, n)
	}
	return append(append(b, from...), p.data...)
}

// decode reads a packet, and names the side of the call that it is for.
func decode(b []byte) (side key, p packet, ok bool) {
	if len(b) < headerBytes || len(b) < headerBytes+int(b[1]) || kind(b[0]) > failed {
		return key{}, packet{}, false
	}
	word, end := binary.LittleEndian.Uint64, headerBytes+int(b[1])
	side = key{peer: string(b[headerBytes:end]), id: word(b[3:]), caller: b[2] == 0}
	return side, packet{kind: kind(b[0]), number: word(b[11:]), taken: word(b[19:]), data: b[end:]}, true
}
