package mview

import (
	"encoding/binary"
	"iter"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/stream"
)

const (
	// blockHeader is two bytes for a block's view, one for its share and four for its length.
	blockHeader = 7
	// parcelBytes is how much is gathered for a message, as each costs the servers time of its own.
	parcelBytes = 128 << 10
)

// sendBlocks sends what a transaction has for some views, and then an end.
func sendBlocks(c *cluster.Conn, txn *stream.Txn, views []*openView) error {
	var parcel []byte
	flush := func(least int) (err error) {
		if len(parcel) >= least {
			err, parcel = c.Send(parcel), parcel[:0]
		}
		return err
	}
	for n, v := range views {
		for share := range cluster.Shares {
			if err := txn.Change(v.State).Blocks(share, func(block []byte) error {
				parcel = append(binary.BigEndian.AppendUint16(parcel, uint16(n)), byte(share))
				parcel = append(binary.BigEndian.AppendUint32(parcel, uint32(len(block))), block...)
				return flush(parcelBytes)
			}); err != nil {
				return err
			}
		}
	}
	if err := flush(1); err != nil {
		return err
	}
	return c.End()
}

// receiveBlocks yields what [sendBlocks] sent.
func receiveBlocks(c *cluster.Conn) iter.Seq2[stream.Routed, error] {
	return func(yield func(stream.Routed, error) bool) {
		for parcel, err := range c.Messages() {
			if err != nil {
				yield(stream.Routed{}, err)
				return
			}
			for len(parcel) > 0 {
				end := blockHeader + int(binary.BigEndian.Uint32(parcel[3:]))
				if !yield(stream.Routed{View: int(binary.BigEndian.Uint16(parcel)), Node: int(parcel[2]), Block: parcel[blockHeader:end:end]}, nil) {
					return
				}
				parcel = parcel[end:]
			}
		}
	}
}
