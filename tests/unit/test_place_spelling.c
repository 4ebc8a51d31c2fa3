#include "server/target/plans/spelling.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

static void check(const char *text, const char *expected)
{
    char copy[128], found[256];
    snprintf(copy, sizeof copy, "%s", text);
    struct place_parts parts = place_parse(copy);
    snprintf(found, sizeof found, "%s|%s|%u|%u", parts.file ? parts.file : "",
             parts.function ? parts.function : "", parts.line, (unsigned)parts.address);
    assert_string_equal(parts.flaw ? "flawed" : found, expected);
}

static void cxx_names_keep_their_punctuation(void **state)
{
    (void)state;
    check("Shape::area(int, char (*)(void)) const", "|Shape::area|0|0");
    check("Adder::operator()", "|Adder::operator()|0|0");
    check("Adder::operator()(int)", "|Adder::operator()|0|0");
    check("Adder::operator+", "|Adder::operator+|0|0");
    check("name[abi:cxx11]", "|name[abi:cxx11]|0|0");
    check("(anonymous namespace)::f()", "|(anonymous namespace)::f|0|0");
    check("shape.cpp:Shape::area", "shape.cpp|Shape::area|0|0");
    check("main.(*T).run", "|main.(*T).run|0|0");
}

static void paths_keep_theirs(void **state)
{
    (void)state;
    check("C:\\src\\a.c:12", "C:\\src\\a.c||12|0");
    check("C:/src/a.c:main", "C:/src/a.c|main|0|0");
    check("'my file (1).c':7\r\n", "my file (1).c||7|0");
    check("a+1.c:99999999999", "a+1.c||4294967295|0");
}

static void gdbs_other_forms(void **state)
{
    (void)state;
    check("-function Shape::area(int) const", "|Shape::area|0|0");
    check("-source 'my file.c'  -li 12", "my file.c||12|0");
    check("-qualified -f main -s a-b.c", "a-b.c|main|0|0");
    check("-q A::f", "|A::f|0|0");
    check("*120", "||0|120");
    check("134217728", "||0|134217728");
    check("what if /a.c:3", "what if /a.c||3|0");
    const char *flawed[] = {"120",           "f if n > 2",  "a.c:3 if n",      "-",
                            "-line 3",       "-source a.c", "-f main -line 3", "-label done",
                            "-s a.c -line x"};
    for (size_t i = 0; i < sizeof flawed / sizeof *flawed; i++)
        check(flawed[i], "flawed");
}

static void scraps_are_names(void **state)
{
    (void)state;
    check("", "||0|0");
    check(":", "||0|0");
    check(":12", "|:12|0|0");
    check("f)", "|f)|0|0");
    check("'", "|'|0|0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cxx_names_keep_their_punctuation),
        cmocka_unit_test(paths_keep_theirs),
        cmocka_unit_test(gdbs_other_forms),
        cmocka_unit_test(scraps_are_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
