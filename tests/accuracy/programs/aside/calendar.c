/* Dates, wide characters, options, and the rarer parts of libm. */
#define _GNU_SOURCE
#include "../program.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <wchar.h>

APART static double day_length(int day, double latitude)
{
    double tilt = asinf(0.3978 * cosf((day - 172) * M_PI / 182.6));
    double angle = -tanf(latitude * M_PI / 180) * tanf(tilt);
    if (fabs(angle) >= 1)
        return angle < 0 ? 24 : 0;
    return acosf(angle) * 24 / M_PI + cbrt(erf(tilt)) * 1e-9 + hypot(tilt, log1p(4.5)) * 1e-9;
}

APART static int describe(const char *date, double latitude)
{
    struct tm parts = {0};
    char plain[32];
    wchar_t wide[64];
    if (!strptime(date, "%d %B %Y", &parts))
        return -1;
    time_t when = timegm(&parts);
    asctime_r(gmtime_r(&when, &parts), plain);
    swprintf(wide, COUNT(wide), L"%.10s %5.1f", plain, day_length(parts.tm_yday, latitude));
    return (int)wcstombs(plain, wide, sizeof plain) + (int)wcstol(wide + 8, NULL, 10);
}

void workload(void)
{
    static const struct option known[] = {{"date", 1, NULL, 'd'}, {"north", 1, NULL, 'n'}, {0}};
    char *words[] = {"calendar", "--nor=52.5", "-d", "29 February 2024", "-n89", "--date", "soon"};
    double latitude = 0;
    for (int option; (option = getopt_long(COUNT(words), words, "d:n:", known, NULL)) != -1;) {
        if (option == 'n')
            latitude = atof(optarg);
        else
            keep(describe(optarg, latitude));
    }
}
