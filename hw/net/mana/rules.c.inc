/*
 * MANA: the rules that a driver can break
 *
 * RULE(constant, id, severity, invariant). Ids are stable, and new rules go
 * at the end, because counters migrate in this order.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

RULE(REGION_PAGE_TYPE, "region-page-type", ERROR,
     "A region's page type is one that the device offered, counted from 4 KiB.")
RULE(REGION_EXTENT, "region-extent", ERROR,
     "A region is not empty, and starts inside its first page.")
RULE(REGION_PAGE_COUNT, "region-page-count", ERROR,
     "A region has exactly the pages that its offset and length touch.")
RULE(REGION_PAGE_ALIGNMENT, "region-page-alignment", ERROR,
     "Each page address is a multiple of the region's page size.")
RULE(REGION_PAGE_LIST, "region-page-list", ERROR,
     "Each list of pages is not empty, fits its message, and does not go "
     "beyond the region's page count.")
RULE(MR_ADDRESS_OFFSET, "mr-address-offset", ERROR,
     "An MR's address has the same offset in a page as its region.")
RULE(QUEUE_REGION_OFFSET, "queue-region-offset", ERROR,
     "A ring starts at the beginning of a page of its region.")
RULE(QUEUE_RING_SIZE, "queue-ring-size", ERROR,
     "A ring is a power of two of at least 4 KiB, and fills its region.")
RULE(REGION_INCOMPLETE, "region-incomplete", ERROR,
     "A region has all its pages before it is used.")
RULE(REGION_REUSED, "region-reused", ERROR,
     "A region backs one queue or MR.")
RULE(DOORBELL_PAGE_OWNER, "doorbell-page-owner", ERROR,
     "A queue is rung through the doorbell page that it was created with.")
RULE(DOORBELL_TARGET, "doorbell-target", ERROR,
     "A doorbell has a known offset and width, and names a live queue.")
RULE(DOORBELL_INDEX, "doorbell-index", ERROR,
     "A doorbell names a position that its ring can have.")
RULE(DOORBELL_ORDER, "doorbell-order", ERROR,
     "The index in an EQ's or a kernel CQ's doorbell never moves backwards.")
RULE(CQ_DOORBELL_OVERDUE, "cq-doorbell-overdue", ERROR,
     "A kernel CQ that has been armed is rung at least once in eight laps.")
RULE(CQ_ARM_AHEAD, "cq-arm-ahead", WARNING,
     "A process arms a CQ at a completion that has been written.")
RULE(CQ_OVERRUN, "cq-overrun", WARNING,
     "Completions are read before the next lap overwrites them.")
RULE(OBJECT_UNKNOWN, "object-unknown", ERROR,
     "A command names objects that exist.")
RULE(OBJECT_IN_USE, "object-in-use", ERROR,
     "An object outlives the objects that refer to it.")
RULE(OBJECT_LEAKED, "object-leaked", ERROR,
     "Objects are destroyed before their function or the channel is.")
RULE(OBJECT_LIMIT, "object-limit", WARNING,
     "A driver stays within the capacity of the model.")
RULE(DMA_FAULT, "dma-fault", ERROR,
     "Every address given to the device is RAM that it may access.")
RULE(KEY_UNKNOWN, "key-unknown", ERROR,
     "A local key belongs to a live MR.")
RULE(KEY_DOMAIN, "key-domain", ERROR,
     "A queue uses the keys of its own protection domain.")
RULE(KEY_RIGHTS, "key-rights", ERROR,
     "An MR grants the access that a WQE needs.")
RULE(KEY_RANGE, "key-range", ERROR,
     "A buffer lies inside its MR.")
RULE(REMOTE_ACCESS, "remote-access", WARNING,
     "A peer's request fits the key, domain, rights and range of an MR.")
RULE(SMC_REQUEST, "smc-request", ERROR,
     "A bootstrap request has a known type and a vector that exists.")
RULE(HWC_RING_ADDRESS, "hwc-ring-address", ERROR,
     "The channel's rings are in RAM, and named by 4 KiB frame numbers.")
RULE(HWC_NO_BUFFER, "hwc-no-buffer", ERROR,
     "A buffer for the response is posted before the request is sent.")
RULE(COMMAND_UNKNOWN, "command-unknown", WARNING,
     "A command is one that the model serves.")
RULE(COMMAND_SIZE, "command-size", ERROR,
     "A request holds its fields, and its response fits the buffer.")
RULE(COMMAND_FIELD, "command-field", ERROR,
     "Each field of a request has a value that the command allows.")
RULE(COMMAND_ORDER, "command-order", ERROR,
     "A command comes after the commands that it depends on.")
RULE(WQE_SHAPE, "wqe-shape", ERROR,
     "A WQE has a known OOB size and at least one SGE, fits the size limit, "
     "and is published whole.")
RULE(TX_OOB, "tx-oob", ERROR,
     "The offloads that a send asks for fit its frame.")
RULE(TX_LENGTH, "tx-length", WARNING,
     "A frame holds an Ethernet header, and fits the adapter's limit.")
RULE(LSO_HEADER_LAYOUT, "lso-header-layout", WARNING,
     "The first SGE of a segmented send holds the headers and nothing else.")
RULE(STEERING_DEAD_QUEUE, "steering-dead-queue", WARNING,
     "Receive is turned off, or steered elsewhere, before an RQ is destroyed.")
RULE(FENCE_CQ_FULL, "fence-cq-full", WARNING,
     "A receive CQ has room for a fence behind a full ring of frames.")
RULE(QP_TRANSITION, "qp-transition", WARNING,
     "A QP changes state as the verbs allow, with the attributes they require.")
RULE(RDMA_WQE, "rdma-wqe", ERROR,
     "A send WQE has an operation of its QP, the next PSN, and a legal length.")
