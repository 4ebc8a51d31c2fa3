/* How the values of options are read. */
#ifndef SERVER_CLI_OPTION_READERS_H
#define SERVER_CLI_OPTION_READERS_H

/* Stores `text` in `field`. Gives NULL, or what the text should have been. */
typedef const char *value_reader(const char *text, void *field);

value_reader read_flag;         /* bool */
value_reader read_text;         /* const char * */
value_reader read_arch;         /* const char * */
value_reader read_profile_path; /* const char * */
value_reader read_seconds;      /* double */
value_reader read_frame_count;  /* size_t */
value_reader read_id;           /* struct optional_id */
value_reader read_baud;         /* unsigned */
value_reader read_rate;         /* unsigned */

/* These add to a list that has room. */
value_reader read_list;     /* struct word_list */
value_reader read_range;    /* struct range_list */
value_reader read_mapping;  /* struct pair_list */
value_reader read_register; /* struct pair_list */

#endif
