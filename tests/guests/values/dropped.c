/* The optimiser drops two arguments that fill no plain word, and only the call describes them. */
volatile int sink, seed = 100;
volatile int *volatile nowhere;

__attribute__((noinline)) static int fault(int code, double real, long long wide)
{
    int whole = (int)real * 3;
    (void)whole, (void)wide;
    *nowhere = code;
    return sink;
}

int main(void)
{
    sink = fault(seed, 6504.5, -(7LL << 32));
    sink = fault(seed, 1.5, 2);
    return 0;
}
