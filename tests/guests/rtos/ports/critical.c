/* Each port saves the depth with the task, or switches only while it is 0. */
#include <FreeRTOS.h>

__attribute__((used)) volatile UBaseType_t critical_depth = 1; /* until the first task runs */

void port_enter(void)
{
    port_mask();
    critical_depth++;
}

void port_leave(void)
{
    if (--critical_depth == 0)
        port_unmask();
}

void vPortEndScheduler(void)
{
}
