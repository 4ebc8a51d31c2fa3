/* Our own ports, which give the kernel the shapes of context that other ports have. */
#ifndef PORTMACRO_H
#define PORTMACRO_H

#include <stdint.h>

typedef unsigned long StackType_t, UBaseType_t;
typedef long BaseType_t;
typedef uint32_t TickType_t;

#define portPOINTER_SIZE_TYPE uintptr_t
#define portMAX_DELAY ((TickType_t)0xffffffff)
#define portSTACK_GROWTH (-1)
#ifdef __riscv
#define portBYTE_ALIGNMENT 16
#else
#define portBYTE_ALIGNMENT 8
#endif

void port_yield(void), port_mask(void), port_unmask(void), port_enter(void), port_leave(void);

#define portYIELD() port_yield()
#define portDISABLE_INTERRUPTS() port_mask()
#define portENABLE_INTERRUPTS() port_unmask()
#define portENTER_CRITICAL() port_enter()
#define portEXIT_CRITICAL() port_leave()
#define portTASK_FUNCTION_PROTO(name, argument) void name(void *(argument))
#define portTASK_FUNCTION(name, argument) void name(void *(argument))

#ifdef IN_BLOCK
/* The kernel makes room in a task's block for this. No memory is really protected. */
#define portUSING_MPU_WRAPPERS 1
#define portPRIVILEGE_BIT 0x80000000UL
#define portNUM_CONFIGURABLE_REGIONS 1
#define MPU_WRAPPERS_H
#define PRIVILEGED_FUNCTION
#define PRIVILEGED_DATA
#define PRIVILEGED_INITIALIZED_DATA
typedef struct {
    StackType_t context[54];
} xMPU_SETTINGS;
#endif

#endif
