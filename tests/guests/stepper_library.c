/* A library with lines, for stepper.c to step into. */
static volatile int seen;

int stepper_library(int value)
{
    seen = value; /* at stepper_library */
    return seen + 1;
}
