static volatile int twin = 30;

int in_part(void)
{
    return twin - 10;
}
