/* What `profile` shares with its way through a server, and with `run --profile`. */
#ifndef SERVER_CLI_PROFILE_H
#define SERVER_CLI_PROFILE_H

#include "server/cli/options.h"
#include "server/cli/output.h"
#include "server/cli/report.h"
#include "server/launch/launch.h"
#include "server/profile/recorder.h"

struct recorder_options profile_options(const struct options *options);

/* How long to sample before the next look at the progress; 0 once --duration is over. */
double profile_next_slice(const struct options *options, const struct profile_totals *totals);

/* Rewrites one line on a terminal. NULL clears it. */
void profile_show_progress(const struct profile_totals *totals);

/* Tells why the sampling ended early. Always false. */
bool profile_explain_end(const struct stop *stop, struct error *error);

/* Asks the server at --socket. A failure may still leave samples. */
bool profile_ask_server(const struct options *options, struct profile *profile,
                        struct figures *figures, struct error *error);

/* NULL and "-" are standard output. It borrows `path`. */
struct output profile_destination(const char *path);

/* Writes it there, and reports the warnings and --stats. */
bool profile_output(struct profile *profile, const struct options *options, const char *title,
                    const char *path, struct error *error);

/* Samples in a task of its own, whenever the program runs. The last two take NULL. */
struct run_profile;
struct run_profile *run_profile_start(struct launch *launch, const struct options *options,
                                      struct error *error);
void run_profile_stop(struct run_profile *run); /* before the launch ends */
/* Once it is stopped: writes the file and frees it. It reports its own failure. */
bool run_profile_finish(struct run_profile *run);

#endif
