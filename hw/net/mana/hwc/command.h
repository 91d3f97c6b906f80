/*
 * MANA: commands
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_NET_MANA_HWC_COMMAND_H
#define HW_NET_MANA_HWC_COMMAND_H

#include "hw/net/mana/gdma.h"
#include "hw/net/mana/hwc.h"
#include "hw/net/mana/base/host.h"

#define MANA_MAX_COMMANDS 64
#define MANA_HISTORY      16

typedef struct ManaCommand {
    const void *request;    /* the body, extended with zeroes */
    size_t size;            /* of the body as it was sent */
    unsigned version;
    ManaFunction function;  /* MANA_FUNCTION_NONE if it names no known one */
    void *response;         /* the body, zeroed */
} ManaCommand;

typedef struct ManaCommandInfo {
    uint32_t code;
    const char *name;
    uint32_t (*run)(ManaCore *core, const ManaCommand *command);
    uint16_t min_size;
    uint16_t response_version;      /* the newest that it can fill */
    bool may_reach_ethernet;        /* as a driver passes on a user's wish */
} ManaCommandInfo;

#define MANA_COMMAND(name, run, min_size, response_version, ...) \
    { MANA_CMD_##name, #name, run, min_size, response_version, __VA_ARGS__ }

/* Tables that each end with an empty row, and then NULL */
typedef const ManaCommandInfo *const *ManaCommandSets;

typedef struct ManaCommandStats {
    uint32_t code;          /* 0 while the slot is free */
    uint32_t versions;      /* a bit for each request version seen */
    uint64_t count;
    uint64_t failed;
} ManaCommandStats;

#define MANA_HISTORY_BYTES 64

typedef struct ManaCommandRecord {
    uint32_t code;
    uint32_t version;
    uint32_t status;
    uint64_t cycle;
    uint8_t body[MANA_HISTORY_BYTES];
} ManaCommandRecord;

typedef struct ManaCommands {
    ManaCommandSets sets;
    ManaCommandStats stats[MANA_MAX_COMMANDS];
    ManaCommandRecord history[MANA_HISTORY];
    uint64_t served;
} ManaCommands;

extern const ManaCommandInfo mana_gdma_commands[];
extern const ManaCommandInfo mana_memory_commands[];

extern const VMStateDescription vmstate_mana_command_log;

/* NULL past the last one */
const ManaCommandInfo *mana_command_at(ManaCommandSets sets, unsigned index);
const ManaCommandInfo *mana_command_find(ManaCommandSets sets, uint32_t code);

/*
 * Serve the @size bytes of @request, or fail with @forced_status if that is
 * not 0. Both buffers hold MANA_HWC_MESSAGE_SIZE bytes, and the request's is
 * zero past @size. Returns the size of the response.
 */
size_t mana_command_serve(ManaCore *core, const void *request, size_t size,
                          void *response, uint32_t forced_status);

/* For handlers: report, and return the status. */
uint32_t mana_command_bad_field(ManaCore *core, const char *field,
                                uint64_t value, const char *due);
uint32_t mana_command_too_early(ManaCore *core, const char *needed);

#endif
