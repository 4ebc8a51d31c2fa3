#include "arch/s390/decode_results.h"

/* Each string is sixteen opcodes. */
/* clang-format off */
static const char one_byte[] =
    ".-..--r-..----BB" "rrrrr-rrr-rrRRrr" "ffffffFFf-ffffff" "ffffffFFf-ffffff"
    "-r-r--r-r-rrr--r" "-r..r-rrr-rrRRrr" "-......Ff-ffffff" "-r......f-ffffff"
    "-.--rrrrrrrrRRRR" "--------b---...." "........BB..----" ".r....--..rR.--r"
    ".....-.-........" "--------.-------" ".--..-..---...-b" "----....------..";
static const char after_b2[] =
    "---.--------.-.." "---.-...---....." ".-rrr-rr-r---F--" "-------------..."
    "-B..ff----Rr---r" "R.r.-b.Br.r..bb." "...B............" "....-.----..--.."
    "-...----......--" ".........-..--.." ".....BBB........" "---.....--...-.."
    "................" "................" "--..rr..-...rr.." "........-.-.-..-";
static const char after_b3[] =
    "fffffFFF--ffffmm" "ffffffFf--ffffmm" "....fFF.......mm" "......FfmmMMmmmm"
    "FFFFfFFF--FFFF.." "ff.f...fff.f...f" "FFFF.FfF.-......" "ffffffFf.......f"
    "....--......r..." "ffF.ffF.rrr.rrr." "ffF.ffF.rrr.rrr." "....ffF.rrr....."
    ".f..ffF.rrr..r.." "ffffffffFFFFFFFF" "-rrr-f.f-rRR-F.F" ".fff-fff.FFF-fFf";
static const char after_b9[] =
    "rrrrrrrrrrrrrR-r" "rrrrr.rrrrrrrR-r" "--...-rr-BBB-BBB" "--......BB--B.--"
    ".rrr..r..rrr...." ".fff.....FFF...." "--..rrrr........" "..--rrrr........"
    "rrrRrrRRrrR-.b--" "BBBBrrRRrrrr.r--" ".-r.......B.r.r-" "BBBB.........BbB"
    "r.......rrrr.-.-" "........rrrr.-.-" "rrrrrrrrrrrrRr.." "r.r.rrrrrrrr.r..";
static const char after_e3[] =
    "..rrr.r.rrrrrRrr" "..rrrrrrrrrrrRrr" "--..---...r...--" "--r.-.-.rrrrr.--"
    "......r-r-..r-.." "-r.rr-rrr-rrR.rr" "................" "-r-r.rrrr-rrr..."
    "rrrrRrRRrr....-R" "rr..rrRRrr..rr.r" "................" "................"
    "r.r-r.r-r.r-.-.-" "................" "................" "................";
static const char after_e6[] =
    ".fffffff.---..--" "................" "................" "....mm.m....--.-"
    ".........f......" "rfr.fff.fffffff-" "................" "ffffff.-fffffff."
    "................" "................" "................" "................"
    "................" "................" "................" "................";
static const char after_e7[] =
    "ffffffff----..-." "..ff......--...." ".rf....r........" "f..f..fff.f...--"
    "fffffff...f..f.." "f.ff..f.....f..f" "fff.ffffffffffff" "f.ffff.ff.f.ffff"
    "fff.ffff..ffffff" "....ff.f......ff" ".fffffff.fffffff" "....f...ff.fff.f"
    "ffffff.f..--f.f." "....ffff--.-..ff" "..ff.f.ff.ff..ff" "ffff.f.fff.fffff";
static const char after_eb[] =
    "....b.....rrrr.-" "....r.......rr.." "--.----....---.-" "rR............R."
    "....rr......r..." ".--.----........" "..........-...-." ".-........-...-."
    "rr............BB" "-.....b.b.--...." "................" "................"
    "-..............." "............rrrr" "r-r-r.rrr.r....." "..r-r.rrr.r.....";
static const char after_ec[] =
    "................" "................" "................" "................"
    "..r.rrr.......r." ".r..rrrr.r...r.." "....--.........." "----..--....----"
    "................" "................" "................" "................"
    "................" "........rrrr...." "....--.........." "......--....----";
static const char after_ed[] =
    "....fFFF--ffffmm" "---.ff.f--ffffmm" "....fFF.......mm" "....ff.fmmMMmmmm"
    "mm......MM......" "--..--..--......" "....ff--........" "................"
    "................" "................" "........--mM--mM" "................"
    "................" "................" "................" "................";

char s390_result(unsigned first, unsigned extension)
{
    switch (first) {
    case 0xa5: return "rrrrrrrrrrrrrrrr"[extension];
    case 0xa7: return "------rrrrrrrr--"[extension];
    case 0xb2: return after_b2[extension];
    case 0xb3: return after_b3[extension];
    case 0xb9: return after_b9[extension];
    case 0xc0: return "rr..--rrrrrrrrrr"[extension];
    case 0xc2: return "rr..rr..rrrr----"[extension];
    case 0xc4: return "..r.rrr-r..-rrr-"[extension];
    case 0xc6: return "-.-.-----.-.----"[extension];
    case 0xc8: return "---.RR.........."[extension];
    case 0xcc: return "......r.r.rr.-.-"[extension];
    case 0xe3: return after_e3[extension];
    case 0xe6: return after_e6[extension];
    case 0xe7: return after_e7[extension];
    case 0xeb: return after_eb[extension];
    case 0xec: return after_ec[extension];
    case 0xed: return after_ed[extension];
    default: return one_byte[first];
    }
}
/* clang-format on */
