#include "unwind/frame.h"

#include <stdarg.h>
#include <stdio.h>

const char *method_name(enum method method)
{
    static const char *const names[] = {
        [METHOD_REGISTERS] = "registers",
        [METHOD_CFI] = "cfi",
        [METHOD_EXIDX] = "exidx",
        [METHOD_CHAIN] = "chain",
        [METHOD_LINK] = "link",
        [METHOD_SFRAME] = "sframe",
        [METHOD_PDR] = "pdr",
        [METHOD_ORC] = "orc",
        [METHOD_SIGNAL] = "signal",
        [METHOD_EXCEPTION] = "exception",
        [METHOD_ANALYSIS] = "analysis",
        [METHOD_SCAN] = "scan",
    };
    return names[method];
}

const char *end_reason_name(enum end_reason reason)
{
    static const char *const names[] = {
        [END_OUTERMOST] = "outermost",
        [END_LIMIT] = "limit",
        [END_UNREADABLE] = "unreadable",
        [END_NO_UNWIND_INFO] = "noUnwindInfo",
        [END_MISSING_REGISTER] = "missingRegister",
        [END_LOOP] = "loop",
        [END_CORRUPT] = "corrupt",
    };
    return names[reason];
}

bool ending_set(struct ending *end, enum end_reason reason, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(end->message, sizeof end->message, format, arguments);
    va_end(arguments);
    end->reason = reason;
    end->refused = 0;
    end->is_at_user_space = false;
    return false;
}
