/* A FreeRTOS application. The test puts a number in `story`, and waits for `parked`. */
#include "../guest.h"

#include <FreeRTOS.h>
#include <event_groups.h>
#include <semphr.h>
#include <string.h>
#include <task.h>

enum { STILL, WILD_STORE, OVERFLOW, BUSY, UNSTARTED, SMASHED, CYCLIC };
enum { LEFT, RIGHT, READER, PATIENT, SLEEPER, NOTIFIED, FLAGGED, PAUSED, WAITERS };
enum { LOW = 1, MIDDLE, HIGH, A_DAY = 86400000, WORKERS = 3 };

extern volatile unsigned story;
volatile unsigned parked, forever = 1, arrived, spins;
volatile unsigned unused_words[WAITERS]; /* by the kernel's own count */
volatile unsigned places[WORKERS];       /* each worker's innermost function, while it is sure */

/* OpenOCD lists no task without this, which later kernels define themselves. */
__attribute__((used, weak)) const int uxTopUsedPriority = configMAX_PRIORITIES - 1;

static TaskHandle_t waiters[WAITERS];
static SemaphoreHandle_t knife, fork, bell;
static QueueHandle_t mailbox;
static EventGroupHandle_t flags;

static TaskHandle_t start(TaskFunction_t function, const char *name, UBaseType_t priority)
{
    TaskHandle_t task;
    xTaskCreate(function, name, configMINIMAL_STACK_SIZE, NULL, priority, &task);
    return task;
}

static void arrive(void)
{
    taskENTER_CRITICAL();
    arrived++;
    taskEXIT_CRITICAL();
}

FRAME void park(void)
{
    for (parked = 1; forever;)
        continue;
}

void vApplicationIdleHook(void)
{
    port_poll();
}

FRAME void vApplicationStackOverflowHook(TaskHandle_t task, char *name)
{
    (void)task, (void)name;
    park();
}

FRAME void take_both(SemaphoreHandle_t first, SemaphoreHandle_t second)
{
    xSemaphoreTake(first, portMAX_DELAY);
    while (uxSemaphoreGetCount(second))
        vTaskDelay(1);
    arrive();
    xSemaphoreTake(second, portMAX_DELAY); /* at take_both */
}

#define TASK(name) FRAME void name(__attribute__((unused)) void *argument)

TASK(left)
{
    while (forever)
        take_both(knife, fork); /* at left */
}

TASK(right)
{
    while (forever)
        take_both(fork, knife); /* at right */
}

/* Its frame has no fixed size, so only a saved register leads past it. */
FRAME void receive(unsigned size)
{
    char message[size];
    xQueueReceive(mailbox, message, portMAX_DELAY); /* at receive */
    spins += (unsigned)message[0];
}

TASK(reader)
{
    for (arrive(); forever;)
        receive(40 * forever); /* at reader */
}

TASK(patient)
{
    for (arrive(); forever;)
        xSemaphoreTake(bell, A_DAY); /* at patient */
}

FRAME void nap(void)
{
#ifdef __ARM_FP
    volatile float number = 1.5F;
    number *= number;
#endif
    vTaskDelay(A_DAY); /* at nap */
}

TASK(sleeper)
{
    for (arrive(); forever;)
        nap(); /* at sleeper */
}

TASK(notified)
{
    for (arrive(); forever;)
        ulTaskNotifyTake(pdTRUE, portMAX_DELAY); /* at notified */
}

TASK(flagged)
{
    for (arrive(); forever;)
        xEventGroupWaitBits(flags, 1, pdTRUE, pdTRUE, portMAX_DELAY); /* at flagged */
}

TASK(paused)
{
    for (arrive(); forever;)
        vTaskSuspend(NULL); /* at paused */
}

FRAME void spin(void)
{
    for (; forever; spins++)
        port_poll();
}

TASK(spinner)
{
    while (forever)
        spin(); /* at spinner */
}

TASK(unborn)
{
    while (forever)
        continue;
}

/* The block of a task begins with its stack pointer, and then a list item's value and links. */
static void damage(void)
{
    void **block = waiters[NOTIFIED];
    if (story == SMASHED)
        memset(block, 0x55, 16 * sizeof *block);
    if (story == CYCLIC)
        block[2] = &block[1];
}

/* The spinner runs only once all others wait. */
TASK(director)
{
    while (arrived < WAITERS)
        vTaskDelay(1);
    for (spins = 0; spins < 2;)
        vTaskDelay(1);
    start(unborn, "unborn", LOW);
    for (int i = 0; i < WAITERS; i++)
        unused_words[i] = (unsigned)uxTaskGetStackHighWaterMark(waiters[i]);
    taskENTER_CRITICAL();
    damage();
    while (forever)
        park(); /* at director */
}

static void start_waiters(void)
{
    vQueueAddToRegistry(knife, "knife");
    vQueueAddToRegistry(mailbox, "mailbox");
    waiters[LEFT] = start(left, "left", MIDDLE);
    waiters[RIGHT] = start(right, "right", MIDDLE);
    waiters[READER] = start(reader, "reader", MIDDLE);
    waiters[PATIENT] = start(patient, "patient", MIDDLE);
    waiters[SLEEPER] = start(sleeper, "sleeper", MIDDLE);
    waiters[NOTIFIED] = start(notified, "notified", MIDDLE);
    waiters[FLAGGED] = start(flagged, "flagged", MIDDLE);
    waiters[PAUSED] = start(paused, "paused", MIDDLE);
    start(spinner, "spinner", LOW);
    start(director, "director", HIGH);
}

/* Both tasks have come through here before, and have been switched out in it. */
FRAME void store(volatile unsigned *place)
{
    vTaskDelay(1);
    *place = 1; /* at store */
    vTaskDelay(1);
}

TASK(innocent)
{
    while (forever)
        store(&spins);
}

TASK(culprit)
{
    for (unsigned i = 0; forever; i++)
        store(i < 3 || !spins ? &arrived : (unsigned *)WILD_PLACE); /* at culprit */
}

/* The kernel looks at the stack whenever it switches. */
FRAME unsigned descend(unsigned depth)
{
    volatile unsigned room[10];
    for (unsigned i = 0; i < 10; i++)
        room[i] = 0x41414141;
    if (depth % 2)
        taskYIELD();
    return forever ? descend(depth + 1) + room[0] : 0;
}

TASK(glutton)
{
    while (forever)
        descend(0); /* at glutton */
}

FRAME void produce(unsigned worker, unsigned size)
{
    volatile char message[size];
    places[worker] = 1;
    message[0] = (char)worker;
    xQueueSend(mailbox, (const char *)message, 1);
    taskYIELD();
    places[worker] = 0;
}

FRAME void consume(unsigned worker)
{
    char message[4];
    places[worker] = 2;
#ifdef __ARM_FP
    volatile float number = (float)worker;
    number *= number;
#endif
    if (xSemaphoreTake(knife, 1)) {
        xQueueReceive(mailbox, message, 1);
        xSemaphoreGive(knife);
    }
    port_poll();
    places[worker] = 0;
}

#define WORKER(number)                                     \
    TASK(worker_##number)                                  \
    {                                                      \
        for (parked = 1; forever;) {                       \
            produce(number, 8 * (1 + (number)) * forever); \
            consume(number);                               \
        }                                                  \
    }

WORKER(0)
WORKER(1)
WORKER(2)

TASK(ticker)
{
    while (forever)
        vTaskDelay(1);
}

int main(void)
{
    knife = xSemaphoreCreateMutex();
    fork = xSemaphoreCreateMutex();
    bell = xSemaphoreCreateBinary();
    mailbox = xQueueCreate(2, 4);
    flags = xEventGroupCreate();
    if (story == WILD_STORE) {
        start(innocent, "innocent", MIDDLE);
        start(culprit, "culprit", MIDDLE);
    } else if (story == OVERFLOW) {
        start(patient, "patient", HIGH);
        start(sleeper, "sleeper", HIGH);
        start(glutton, "glutton", MIDDLE);
    } else if (story == BUSY) {
        start(worker_0, "worker_0", MIDDLE);
        start(worker_1, "worker_1", MIDDLE);
        start(worker_2, "worker_2", MIDDLE);
        start(ticker, "ticker", HIGH);
    } else {
        start_waiters();
    }
    if (story == UNSTARTED)
        park();
    vTaskStartScheduler();
    return 0;
}
