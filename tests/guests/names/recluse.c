/* The plug-in of hermit.c. */
int look_at(const char *text)
{
    return *text + 1; /* at look_at */
}
