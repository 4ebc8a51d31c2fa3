/* One more twin, in a unit of its own. */
int fetch(const int *place);

__attribute__((noinline)) int count_figs(const int *place)
{
    return fetch(place) + 7; /* at count_figs */
}
