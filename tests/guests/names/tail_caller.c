/* A tail call in another unit, or another module, than tail_calls.c. */
int fault(int value);

int elsewhere(int value)
{
    return fault(value + 9); /* at elsewhere */
}
