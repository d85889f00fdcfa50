#include "textflag.h"

// func Pause()
TEXT ·Pause(SB), NOSPLIT, $0-0
	PAUSE
	RET

// The assembler lacks PREFETCHW offset(AX).
#define PREFETCHW(offset) BYTE $0x0f; BYTE $0x0d; BYTE $0x88; LONG $offset

// func PrefetchForWrite(p *uint64)
TEXT ·PrefetchForWrite(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), AX
	PREFETCHW(0)
	PREFETCHW(64)
	PREFETCHW(128)
	PREFETCHW(192)
	RET

// func Prefetch(b []byte)
TEXT ·Prefetch(SB), NOSPLIT, $0-24
	MOVQ b_base+0(FP), AX
	MOVQ b_len+8(FP), CX

next:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	SUBQ       $64, CX
	JG         next
	RET
