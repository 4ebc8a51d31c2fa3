/* The opcode maps of z/Architecture, up to the z16. */
#ifndef ARCH_S390_DECODE_RESULTS_H
#define ARCH_S390_DECODE_RESULTS_H

/* What an instruction writes. `first` is its first byte, and `extension` the rest of its opcode.
 *
 *     r  the general register R1     R  the pair there
 *     b  R1 and R2                   B  the pairs at both
 *     f  the float or vector R1      F  the pair of floats there
 *     m  the float that a multiply-and-add names in a field of its own, and M the pair there
 *     -  none of these               .  no instruction */
char s390_result(unsigned first, unsigned extension);

#endif
