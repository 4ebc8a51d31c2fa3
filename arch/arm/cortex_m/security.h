/* Calls between Secure and Non-secure code, which change the stack as an exception does. */
#ifndef ARCH_ARM_CORTEX_M_SECURITY_H
#define ARCH_ARM_CORTEX_M_SECURITY_H

#include "unwind/boundary.h"

/* For a frame whose pc is FNC_RETURN. */
void cross_to_secure_caller(struct attempt *attempt, const struct position *position,
                            struct boundary *boundary);

/* Whether the frame called a Secure gateway, which clears the Thumb bit of the return address. */
bool cross_to_non_secure_caller(struct attempt *attempt, const struct position *position,
                                struct boundary *boundary);

#endif
