extern volatile int sink;

static inline __attribute__((always_inline)) int innermost(int value)
{
    sink = value;
    return sink * 3;
}

int helper(int value);
