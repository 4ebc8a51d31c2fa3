#include "rsp/packet.h"

#include "rsp/text.h"

#include <stdio.h>
#include <string.h>

enum { RUN_BIAS = 29, ESCAPE_MASK = 0x20 };

static enum rsp_token extend(struct rsp_decoder *decoder, const uint8_t *bytes, size_t size)
{
    if (size > RSP_PACKET_LIMIT - decoder->body.size) {
        decoder->place = RSP_BETWEEN;
        return RSP_TOKEN_OVERSIZE;
    }
    /* Giving up the link instead would leave the target halted. */
    if (!buffer_add(&decoder->body, bytes, size))
        decoder->corrupt = decoder->lacked_memory = true;
    return RSP_TOKEN_NONE;
}

static enum rsp_token begin(struct rsp_decoder *decoder, uint8_t mark)
{
    decoder->place = RSP_IN_BODY;
    decoder->is_notification = mark == '%';
    decoder->corrupt = decoder->lacked_memory = false;
    decoder->sum = 0;
    decoder->body.size = 0;
    return extend(decoder, &mark, 0); /* so that an empty body has its NUL too */
}

static enum rsp_token take_between(struct rsp_decoder *decoder, uint8_t byte)
{
    if (byte == '$' || byte == '%')
        return begin(decoder, byte);
    return byte == '+' ? RSP_TOKEN_ACK : byte == '-' ? RSP_TOKEN_NAK : RSP_TOKEN_NONE;
}

static enum rsp_token take_body(struct rsp_decoder *decoder, const uint8_t **next,
                                const uint8_t *end)
{
    const uint8_t *start = *next, *byte = start;
    unsigned sum = decoder->sum;
    while (byte < end && *byte != '#' && *byte != '$' && *byte != '*')
        sum += *byte++;
    decoder->sum = (uint8_t)sum;
    *next = byte > start ? byte : byte + 1;
    if (byte > start)
        return extend(decoder, start, (size_t)(byte - start));
    if (*byte == '$') { /* what came before was noise, or a packet that lost its end */
        decoder->was_cut_short = true;
        return begin(decoder, *byte);
    }
    decoder->place = *byte == '#' ? RSP_IN_SUM_HIGH : RSP_IN_RUN;
    return RSP_TOKEN_NONE;
}

static enum rsp_token take_run(struct rsp_decoder *decoder, uint8_t count)
{
    decoder->place = count == '#' ? RSP_IN_SUM_HIGH : RSP_IN_BODY;
    decoder->sum = (uint8_t)(decoder->sum + '*' + count);
    if (decoder->body.size == 0 || count < RUN_BIAS || count == '#') {
        decoder->corrupt = true;
        return RSP_TOKEN_NONE;
    }
    uint8_t run[UINT8_MAX];
    size_t size = (size_t)count - RUN_BIAS;
    memset(run, rsp_decoded(decoder).text[decoder->body.size - 1], size);
    return extend(decoder, run, size);
}

static enum rsp_token take_sum(struct rsp_decoder *decoder, uint8_t digit)
{
    bool is_high = decoder->place == RSP_IN_SUM_HIGH;
    if (rsp_hex_digit(digit) != (is_high ? decoder->sum >> 4 : decoder->sum & 0xf))
        decoder->corrupt = true;
    decoder->place = is_high ? RSP_IN_SUM_LOW : RSP_BETWEEN;
    if (is_high)
        return RSP_TOKEN_NONE;
    if (decoder->is_notification)
        return decoder->corrupt ? RSP_TOKEN_CORRUPT_NOTIFICATION : RSP_TOKEN_NOTIFICATION;
    return decoder->corrupt ? RSP_TOKEN_CORRUPT : RSP_TOKEN_PACKET;
}

enum rsp_token rsp_decode(struct rsp_decoder *decoder, const uint8_t **next, const uint8_t *end)
{
    enum rsp_token token = RSP_TOKEN_NONE;
    while (token == RSP_TOKEN_NONE && *next < end) {
        if (decoder->place == RSP_IN_BODY)
            token = take_body(decoder, next, end);
        else if (decoder->place == RSP_BETWEEN)
            token = take_between(decoder, *(*next)++);
        else if (decoder->place == RSP_IN_RUN)
            token = take_run(decoder, *(*next)++);
        else
            token = take_sum(decoder, *(*next)++);
    }
    return token;
}

struct rsp_packet rsp_decoded(const struct rsp_decoder *decoder)
{
    return (struct rsp_packet){decoder->body.data, decoder->body.size};
}

bool rsp_encode_bytes(struct buffer *output, const char *text, size_t size)
{
    unsigned sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += (uint8_t)text[i];
    char trailer[4];
    snprintf(trailer, sizeof trailer, "#%02x", sum & 0xff);
    return buffer_add(output, "$", 1) && buffer_add(output, text, size) &&
           buffer_add(output, trailer, 3);
}

bool rsp_unescape(struct rsp_packet *packet)
{
    size_t size = 0;
    for (size_t i = 0; i < packet->size; i++) {
        char byte = packet->text[i];
        if (byte == '}') {
            if (++i == packet->size)
                return false;
            byte = (char)(packet->text[i] ^ ESCAPE_MASK);
        }
        packet->text[size++] = byte;
    }
    packet->text[size] = '\0';
    packet->size = size;
    return true;
}

bool rsp_is_ok(struct rsp_packet packet)
{
    return strcmp(packet.text, "OK") == 0;
}

/* Data in hex may begin with 'E' too, but its length is even and it holds nothing but digits. */
bool rsp_is_error(struct rsp_packet packet)
{
    return packet.text[0] == 'E' && (packet.size == 3 || rsp_hex_digit(packet.text[1]) < 0);
}

bool rsp_is_output(struct rsp_packet packet)
{
    return packet.text[0] == 'O' && (packet.size == 1 || rsp_hex_digit(packet.text[1]) >= 0);
}

bool rsp_is_stop(struct rsp_packet packet)
{
    uint8_t signal;
    if (packet.text[0] == 'S' || packet.text[0] == 'T')
        return rsp_decode_hex(packet.text + 1, &signal, 1);
    return rsp_is_exit(packet);
}

bool rsp_is_exit(struct rsp_packet packet)
{
    return (packet.text[0] == 'W' || packet.text[0] == 'X') && rsp_hex_digit(packet.text[1]) >= 0;
}
