package pml

import (
	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// pack fills a packet with the bytes of a message from offset on.
func (p *peer) pack(packet []byte, message datatype.Buffer, offset int) {
	if b, contiguous := message.Bytes(); contiguous && p.copier != nil {
		p.copier.Copy(packet, b[offset:][:len(packet)])
	} else {
		message.PackAt(packet, offset)
	}
}

// unpack stores a packet's payload as the bytes of a message from offset on, as far as they fit.
func unpack(message datatype.Buffer, offset int, payload []byte) {
	if b, contiguous := message.Bytes(); contiguous {
		cpu.CopyShared(b[min(offset, len(b)):], payload)
	} else {
		message.UnpackAt(payload, offset)
	}
}
