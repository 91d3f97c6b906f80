/*
 * MANA: lines for a chardev, without ever blocking the VM
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "device.h"

#define BACKLOG_MAX (4 * MiB)

static void drain(ManaSink *sink);

static gboolean on_writable(void *unused, GIOCondition condition, void *opaque)
{
    ManaSink *sink = opaque;

    sink->watch = 0;
    if (!(condition & G_IO_HUP)) {
        drain(sink);
    }
    return G_SOURCE_REMOVE;
}

static void say_lost(ManaSink *sink)
{
    if (sink->lost_unsaid && sink->backlog->len < BACKLOG_MAX / 2) {
        g_string_append_printf(sink->backlog,
                               "{\"kind\": \"lost\", \"count\": %" PRIu64 "}\n",
                               sink->lost_unsaid);
        sink->lost_unsaid = 0;
    }
}

static void drain(ManaSink *sink)
{
    GString *backlog = sink->backlog;
    int written = 1;

    /* A chardev with nobody at the far end would swallow the lines. */
    if (sink->watch || !qemu_chr_fe_backend_open(&sink->chr)) {
        return;
    }
    while (backlog->len && written > 0) {
        written = qemu_chr_fe_write(&sink->chr, (uint8_t *)backlog->str,
                                    (int)backlog->len);
        g_string_erase(backlog, 0, MAX(written, 0));
        say_lost(sink);
    }
    if (backlog->len && (written == 0 || errno == EAGAIN)) {
        sink->watch = qemu_chr_fe_add_watch(&sink->chr, G_IO_OUT | G_IO_HUP,
                                            on_writable, sink);
    }
}

static void on_event(void *opaque, QEMUChrEvent event)
{
    ManaSink *sink = opaque;

    if (event == CHR_EVENT_OPENED) {
        g_clear_handle_id(&sink->watch, g_source_remove);
        drain(sink);
    }
}

void mana_sink_write(ManaSink *sink, const char *line)
{
    if (!qemu_chr_fe_backend_connected(&sink->chr)) {
        return;
    }
    if (!sink->backlog) {
        sink->backlog = g_string_new(NULL);
        qemu_chr_fe_set_handlers(&sink->chr, NULL, NULL, on_event, NULL, sink,
                                 NULL, true);
    }
    if (sink->backlog->len >= BACKLOG_MAX) {
        sink->lost++;
        sink->lost_unsaid++;
        return;
    }
    say_lost(sink);
    g_string_append(sink->backlog, line);
    g_string_append_c(sink->backlog, '\n');
    drain(sink);
}

void mana_sink_finalize(ManaSink *sink)
{
    g_clear_handle_id(&sink->watch, g_source_remove);
    if (sink->backlog) {
        qemu_chr_fe_set_handlers(&sink->chr, NULL, NULL, NULL, NULL, NULL, NULL,
                                 false);
        g_string_free(g_steal_pointer(&sink->backlog), true);
    }
}
