#include "server/stub/serial.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <termios.h>
#include <unistd.h>

bool serial_is_device(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISCHR(status.st_mode);
    return strstr(path, "/dev/tty") == path || strstr(path, "/dev/serial/") == path;
}

/* B0 for a rate that has no name. */
static speed_t speed_of(unsigned baud)
{
    /* clang-format off */
#define RATE(baud) {baud, B##baud}
    static const struct {
        unsigned baud;
        speed_t speed;
    } rates[] = {
        RATE(2400), RATE(4800), RATE(9600), RATE(19200), RATE(38400), RATE(57600), RATE(115200),
        RATE(230400), RATE(460800), RATE(500000), RATE(576000), RATE(921600), RATE(1000000),
        RATE(1152000), RATE(1500000), RATE(2000000), RATE(2500000), RATE(3000000), RATE(3500000),
        RATE(4000000),
    };
    /* clang-format on */
    for (size_t i = 0; i < sizeof rates / sizeof *rates; i++) {
        if (rates[i].baud == baud)
            return rates[i].speed;
    }
    return B0;
}

/* Merely opening some devices has an effect: it arms a watchdog, or rewinds a tape. sysfs tells
 * what a device is, though it does not list pseudo-terminals. */
static bool is_known_as_other(const char *path)
{
    struct stat status;
    char link[64], subsystem[PATH_MAX] = "";
    if (stat(path, &status) != 0)
        return false;
    snprintf(link, sizeof link, "/sys/dev/char/%u:%u/subsystem", major(status.st_rdev),
             minor(status.st_rdev));
    const char *name =
        readlink(link, subsystem, sizeof subsystem - 1) > 0 ? strrchr(subsystem, '/') : NULL;
    return name && strcmp(name, "/tty") != 0;
}

/* Gives 0 or an errno value. */
static int configure(int fd, speed_t speed)
{
    struct termios mode;
    if (tcgetattr(fd, &mode) != 0)
        return ENOTTY;
    /* Some programs heed the lock; the others are kept out by the kernel, unless they are root. */
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return EBUSY;
    cfmakeraw(&mode);
    mode.c_iflag &= ~(tcflag_t)(IXOFF | IXANY);
    /* Dropping DTR at the close would reset some boards, and undo --stay on a probe. */
    mode.c_cflag = (mode.c_cflag & ~(tcflag_t)(CSTOPB | CRTSCTS | HUPCL)) | CLOCAL | CREAD;
    if (cfsetspeed(&mode, speed) != 0 || tcsetattr(fd, TCSANOW, &mode) != 0 ||
        ioctl(fd, TIOCEXCL) != 0)
        return errno;
    /* Black Magic Probe listens only while DTR is high. A pseudo-terminal has no such line. */
    ioctl(fd, TIOCMBIS, &(int){TIOCM_DTR});
    tcflush(fd, TCIFLUSH);
    return 0;
}

static void explain(int failure, const char *path, struct error *error)
{
    if (failure == EBUSY)
        error_set(error, ERROR_BUSY,
                  "%s is busy; close the terminal program or debugger that has it open", path);
    else if (failure == ENOTTY)
        error_set(error, ERROR_CONNECT_FAILED,
                  "%s is not a serial port; give one such as /dev/ttyUSB0 or /dev/ttyACM0", path);
    else
        error_set(error, ERROR_CONNECT_FAILED, "cannot open %s: %s; %s", path, strerror(failure),
                  failure == EACCES ? "join the group that owns it, as a rule dialout"
                                    : "check that it is plugged in and can do this rate");
}

int serial_open(const char *path, unsigned baud, struct error *error)
{
    speed_t speed = speed_of(baud);
    if (speed == B0) {
        error_set(error, ERROR_INVALID_PARAMS,
                  "%u baud is not a standard rate; give one such as 9600, 115200 or 921600", baud);
        return -1;
    }
    int fd = -1, failure = ENOTTY;
    if (!is_known_as_other(path)) {
        fd = open(path, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
        failure = fd < 0 ? errno : configure(fd, speed);
    }
    if (!failure)
        return fd;
    if (fd >= 0)
        close(fd);
    explain(failure, path, error);
    return -1;
}

void serial_close(int fd)
{
    ioctl(fd, TIOCNXCL); /* on a pseudo-terminal it would outlast us */
    close(fd);
}
