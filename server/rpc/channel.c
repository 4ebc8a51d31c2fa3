#include "server/rpc/channel.h"

#include "server/loop/task.h"
#include "server/rpc/limits.h"

#include <errno.h>
#include <ev.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_SIZE = 16 << 10 };

struct channel {
    int fd;
    const struct framing *framing;
    struct inbox inbox;
    struct buffer output;
    size_t longest; /* message that was queued since the output was last empty */
    ev_io writable; /* active while there is output */
    struct wait_queue flushed;
    bool broken;
};

static bool should_retry(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static void finish_output(struct channel *channel)
{
    ev_io_stop(task_loop(), &channel->writable);
    buffer_free(&channel->output);
    channel->longest = 0;
    task_wake_all(&channel->flushed);
}

static void break_off(struct channel *channel)
{
    channel->broken = true;
    shutdown(channel->fd, SHUT_RDWR); /* which wakes the receiver */
    finish_output(channel);
}

static void write_output(struct channel *channel)
{
    struct buffer *output = &channel->output;
    ssize_t sent = send(channel->fd, output->bytes, output->size, MSG_NOSIGNAL);
    if (sent > 0)
        buffer_consume(output, (size_t)sent);
    if (sent < 0 && !should_retry())
        break_off(channel);
    else if (output->size > 0)
        ev_io_start(task_loop(), &channel->writable);
    else
        finish_output(channel);
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    write_output(watcher->data);
}

struct channel *channel_new(int fd, const struct framing *framing, size_t message_limit)
{
    struct channel *channel = malloc(sizeof *channel);
    if (!channel) {
        close(fd);
        return NULL;
    }
    *channel = (struct channel){.fd = fd, .framing = framing, .inbox.limit = message_limit};
    ev_io_init(&channel->writable, on_writable, fd, EV_WRITE);
    channel->writable.data = channel;
    return channel;
}

void channel_free(struct channel *channel)
{
    finish_output(channel);
    buffer_free(&channel->inbox.buffer);
    close(channel->fd);
    free(channel);
}

static bool read_input(struct channel *channel)
{
    struct buffer *input = &channel->inbox.buffer;
    if (!buffer_reserve(input, READ_SIZE))
        return false;
    ssize_t size = read(channel->fd, input->bytes + input->size, READ_SIZE);
    if (size > 0)
        input->size += (size_t)size;
    else if (size == 0 || !should_retry())
        channel->inbox.ended = true;
    return true;
}

enum receipt channel_receive(struct channel *channel, struct text *message)
{
    struct inbox *inbox = &channel->inbox;
    while (!task_cancelled()) {
        enum framed framed = channel->framing->take(inbox, message);
        if (framed != FRAMED_NOTHING)
            return framed == FRAMED_MESSAGE ? RECEIVED : RECEIVED_TOO_LONG;
        if (inbox->ended)
            return RECEIVE_ENDED;
        if (inbox->buffer.size == 0)
            buffer_free(&inbox->buffer); /* an idle peer costs no memory */
        if (task_wait_readable(channel->fd, FOREVER) == WAKE_READY && !read_input(channel))
            return RECEIVE_NO_MEMORY;
    }
    return RECEIVE_CANCELLED;
}

void channel_send(struct channel *channel, const json_t *message)
{
    if (channel->broken)
        return;
    /* One reply may be of any size, and does not show that the peer has stopped reading. */
    bool has_room = channel->output.size <= channel->longest + RPC_OUTPUT_LIMIT;
    char *text = message && has_room ? json_dumps(message, JSON_COMPACT) : NULL;
    size_t size = text ? strlen(text) : 0;
    if (size > channel->longest)
        channel->longest = size;
    if (text && channel->framing->put(&channel->output, (struct text){text, size}))
        write_output(channel);
    else
        break_off(channel);
    free(text);
}

bool channel_broken(const struct channel *channel)
{
    return channel->broken;
}

bool channel_peer_gone(const struct channel *channel)
{
    struct pollfd state = {.fd = channel->fd};
    return channel->broken || (poll(&state, 1, 0) > 0 && (state.revents & (POLLHUP | POLLERR)));
}

void channel_flush(struct channel *channel)
{
    while (channel->output.size > 0 && !task_cancelled())
        task_wait(&channel->flushed, FOREVER);
}
