/* What a JIT compiler makes: code that needs no relocation. NAME comes from the command line. */
int NAME(int (*callback)(void))
{
    return callback() + 1; /* at script */
}
