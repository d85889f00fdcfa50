//go:build !purego

#include "go_asm.h"
#include "textflag.h"

DATA nan64<>(SB)/8, $0x7ff8000000000000
GLOBL nan64<>(SB), RODATA|NOPTR, $8
DATA nan32<>(SB)/4, $0x7fc00000
GLOBL nan32<>(SB), RODATA|NOPTR, $4

#define UNORDERED $3

// A step combines Y0 and Y1 into Y0, and marks in Y2 the lanes that are NaN.

#define ARITHMETIC(OP, CMP) \
	OP  Y1, Y0, Y0; \
	CMP UNORDERED, Y0, Y0, Y2

// Of two zeros, the processor's minimum and maximum are whichever came second.
// Asking both ways round and merging the signs orders -0 before +0.
#define EXTREME(OP, MERGE, CMP) \
	CMP   UNORDERED, Y1, Y0, Y2; \
	OP    Y0, Y1, Y3; \
	OP    Y1, Y0, Y0; \
	MERGE Y3, Y0, Y0

// The mask covers whole lanes, so one blend serves both widths.
#define VECTOR(STEP, off) \
	VMOVUPS   off(DI)(AX*1), Y0; \
	VMOVUPS   off(SI)(AX*1), Y1; \
	STEP; \
	VBLENDVPS Y2, Y4, Y0, Y0; \
	VMOVUPS   Y0, off(DI)(AX*1)

#define LOOP(label, STEP) \
label: \
	VECTOR(STEP, 0); \
	VECTOR(STEP, 32); \
	ADDQ $const_stride, AX; \
	CMPQ AX, CX; \
	JB   label; \
	VZEROUPPER; \
	RET

#define DISPATCH \
	XORL AX, AX; \
	CMPQ BX, $const_prod; \
	JEQ  prod; \
	CMPQ BX, $const_minimum; \
	JEQ  minimum; \
	CMPQ BX, $const_maximum; \
	JEQ  maximum

// func avx64(op operation, acc, in unsafe.Pointer, size int)
TEXT ·avx64(SB), NOSPLIT, $0-32
	MOVQ         op+0(FP), BX
	MOVQ         acc+8(FP), DI
	MOVQ         in+16(FP), SI
	MOVQ         size+24(FP), CX
	VBROADCASTSD nan64<>(SB), Y4
	DISPATCH
	LOOP(sum, ARITHMETIC(VADDPD, VCMPPD))
	LOOP(prod, ARITHMETIC(VMULPD, VCMPPD))
	LOOP(minimum, EXTREME(VMINPD, VORPD, VCMPPD))
	LOOP(maximum, EXTREME(VMAXPD, VANDPD, VCMPPD))

// func avx32(op operation, acc, in unsafe.Pointer, size int)
TEXT ·avx32(SB), NOSPLIT, $0-32
	MOVQ         op+0(FP), BX
	MOVQ         acc+8(FP), DI
	MOVQ         in+16(FP), SI
	MOVQ         size+24(FP), CX
	VBROADCASTSS nan32<>(SB), Y4
	DISPATCH
	LOOP(sum, ARITHMETIC(VADDPS, VCMPPS))
	LOOP(prod, ARITHMETIC(VMULPS, VCMPPS))
	LOOP(minimum, EXTREME(VMINPS, VORPS, VCMPPS))
	LOOP(maximum, EXTREME(VMAXPS, VANDPS, VCMPPS))
