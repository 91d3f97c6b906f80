# SPDX-License-Identifier: GPL-2.0-or-later
"""The leading fields of each request's body, as include/hw/net/mana lays them out."""

_HANDLE = "handle:8"
_OBJECT = "adapter:8 handle:8"
_QP = "adapter:8 pd:8 send-cq:8 receive-cq:8 first-region:8"

# Each field has its size in bytes; one with no name is skipped.
LAYOUTS = {
    "VERIFY_VF_DRIVER_VERSION": "protocol-min:8 protocol-max:8 flags:8",
    "GENERATE_TEST_EQE": "eq:4",
    "CREATE_QUEUE": "type:4 :4 pd:4 doorbell-page:4 region:8 :4 size:4 :4 vector:4",
    "DISABLE_QUEUE": "type:4 id:4",
    "CHANGE_EQ_VECTOR": "eq:4 vector:4",
    "ALLOCATE_RESOURCE_RANGE": "type:4 count:4 alignment:4",
    "DESTROY_RESOURCE_RANGE": "type:4 count:4 first:4",
    "CREATE_DMA_REGION": "length:8 offset:4 page-type:4 page-count:4 listed:4 first-page:8",
    "DMA_REGION_ADD_PAGES": "region:8 listed:4 :4 first-page:8",
    "DESTROY_DMA_REGION": _HANDLE,
    "CREATE_PD": "flags:4",
    "DESTROY_PD": _HANDLE,
    "CREATE_MR": "pd:8 type:4 :4 backing:8 address:8 rights:4",
    "DESTROY_MR": _HANDLE,
    "ALLOC_DM": "length:8 alignment:4 flags:4",
    "DESTROY_DM": _HANDLE,
    "QUERY_GF_STAT": "counters:8",
    "CONFIG_VPORT_TX": "vport:8 pd:4 doorbell-page:4",
    "CREATE_WQ_OBJ": "vport:8 type:4 :4 wq-region:8 cq-region:8 wq-size:4 cq-size:4 :4 eq:4",
    "DESTROY_WQ_OBJ": "type:4 :4 handle:8",
    "FENCE_RQ": _HANDLE,
    "CONFIG_VPORT_RX": "vport:8 table-entries:2 :2 rx-enable:4 rss-enable:4 :4 default-rq:8",
    "QUERY_VPORT_CONFIG": "port:4",
    "QUERY_LINK_CONFIG": "vport:8",
    "SET_BW_CLAMP": "vport:8 enable:4 mbps:4",
    "REGISTER_FILTER": "vport:8",
    "DEREGISTER_FILTER": _HANDLE,
    "DEREGISTER_HW_PORT": _HANDLE,
    "CREATE_ADAPTER": "eq:4 :4 flags:8",
    "DESTROY_ADAPTER": _HANDLE,
    "CONFIG_IP_ADDR": "adapter:8 operation:4 family:4",
    "CONFIG_MAC_ADDR": "adapter:8 operation:4",
    "CREATE_CQ": "adapter:8 region:8 eq:4 doorbell-page:4",
    "DESTROY_CQ": _OBJECT,
    "CREATE_RC_QP": _QP,
    "CREATE_UC_QP": _QP,
    "CREATE_UD_QP": _QP,
    "DESTROY_RC_QP": _OBJECT,
    "DESTROY_UD_QP": _OBJECT,
    "SET_QP_STATE": _OBJECT,
}


def decode(command: str, body: bytes) -> str:
    if command not in LAYOUTS:
        return body.rstrip(b"\0")[:16].hex(" ")
    fields = []
    for name, size in (field.split(":") for field in LAYOUTS[command].split()):
        value, body = int.from_bytes(body[: int(size)], "little"), body[int(size) :]
        if name:
            fields.append(
                f"{name}={value:#x}" if size == "8" or value > 0xFFFF else f"{name}={value}"
            )
    return " ".join(fields)
