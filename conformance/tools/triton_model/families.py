"""The kernels that are compared, and the choices from which their configurations are drawn."""

from dataclasses import dataclass, field
from typing import Any

HALVES = ["*fp16", "*bf16"]
FLAG = [False, True]


@dataclass
class Family:
    """A kernel. Any argument that is not listed is an `i32` that 16 divides, or a pointer to `data` if `tensors` has it.

    Each key of `choices` lists arguments that take one value together. A value is a type such as `*fp32`, `i32` for an
    integer that 16 does not divide, or else a constant. A dictionary among the values sets several arguments.
    """

    kernel: str
    tensors: str
    choices: dict[str, list[Any]]
    #: Within SGLang's `srt` folder. Empty for `kernels.py`.
    file: str = ""
    data: list[str] = field(default_factory=lambda: HALVES)
    #: Whether the model was written without ever being compared with Triton on this kernel.
    unseen: bool = False


def tiles(m: str = "BM", n: str = "BN", k: str = "BK") -> dict[str, list[Any]]:
    return {m: [16, 32, 64, 64, 128, 128, 256], n: [32, 64, 128, 128, 256], k: [32, 64, 64, 128]}


HEAD = [32, 64, 64, 128, 128]
ATTENTION: dict[str, list[Any]] = {"D": HEAD, "BM": [32, 64, 128, 128], "BN": [32, 64, 128], "scale": ["fp32"]}
WIDE = [128, 512, 1024, 4096]

OWN = [
    Family(
        "matmul",
        "a b",
        tiles()
        | {"c": ["*fp16", "*fp32"], "WRAP": FLAG, "MASK_K": FLAG, "ACTIVATE": FLAG, "m": ["i32", {}]}
        | {"order": [{"stride_bk": 1}, {"stride_bn": 1}]},
        data=[*HALVES, "*fp32", "*fp8e5", "*i8"],
    ),
    Family(
        "linear",
        "x weights bias",
        tiles() | {"out": ["*fp32"], "PRECISION": ["ieee", None, None, None], "SPLIT": [1, 1, 4], "BM": [16, 32, 64]},
        data=[*HALVES, "*fp32"],
    ),
    Family("gated_projection", "x gate up out", tiles()),
    Family("quantised_matmul", "x scales out", tiles() | {"weights": ["*i8"]}),
    Family("persistent_matmul", "a b c", tiles() | {"FLATTEN": FLAG}),
    Family("descriptor_matmul", "a b c", tiles() | {"SPECIALISE": [False, False, True]}),
    Family("expert_matmul", "x weights out", tiles() | {"tokens experts": ["*i32"], "shares": ["*fp32"]}),
    Family("attention", "q k v out", ATTENTION | {"sums": ["*fp32"], "CAUSAL": FLAG}),
    Family("descriptor_attention", "q k v out", ATTENTION),
    Family("attention_gradients", "q k v d_out d_k d_v", ATTENTION | {"sums deltas": ["*fp32"], "BM": [16, 32, 64]}),
    Family(
        "paged_decode",
        "q k v out",
        {"pages lengths": ["*i32"], "scale": ["fp32"], "D": HEAD, "HEADS": [16, 32, 64], "PAGE": [16, 32, 64, 128]},
    ),
    Family("linear_attention", "q k v out", {"DK": HEAD, "DV": HEAD, "CHUNK": [16, 32, 64]}),
    Family(
        "layer_norm",
        "x gain out",
        {"means": ["*fp32"], "ROWS": [1, 4, 16], "BLOCK": [128, 512, 1024], "width": ["i32", {}, {}]},
        data=[*HALVES, "*fp32"],
    ),
    Family("softmax_rows", "x out", {"BLOCK": WIDE, "STAGES": [1, 2, 4]}, data=[*HALVES, "*fp32"]),
    Family("row_sums", "x out", {"ROWS": [4, 16, 64], "BLOCK": [64, 256, 1024]}, data=["*fp32"]),
    Family("transpose", "x out", {"BM": HEAD, "BN": HEAD}, data=["*i8", "*fp16", "*fp32"], unseen=True),
]

MOE = "layers/moe/fused_moe_triton/fused_moe_triton_kernels.py"
OPS = "layers/attention/triton_ops/"
FLA = "layers/attention/fla/"
BLOCK_SIZES = tiles("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K")
EXPERTS: dict[str, list[Any]] = BLOCK_SIZES | {
    "sorted_token_ids_ptr expert_ids_ptr num_tokens_post_padded_ptr": ["*i32"],
    "topk_weights_ptr": ["*fp32"],
    "stride_ak stride_bk stride_cn": [1],
    "GROUP_SIZE_M top_k": [2, 8],
    "MUL_ROUTED_WEIGHT": FLAG,
    "even_Ks": FLAG,
    "filter_expert": FLAG,
    "compute_type": [{"compute_type": {"python": "tl.bfloat16"}}],
}
DECODE: dict[str, list[Any]] = {
    "kv_indptr kv_indices num_kv_splits": ["*i32"],
    "Att_Out Att_Lse": ["*fp32"],
    "sm_scale": ["fp32"],
    "BLOCK_DMODEL BLOCK_DV Lk Lv": [64, 128, 256],
    "BLOCK_N": [16, 32, 64],
    "MIN_BLOCK_KV": [32],
    "logit_cap": [0.0],
    "xai_temperature_len": [-1],
    "kv_group_num": [8],
}
EXTEND: dict[str, list[Any]] = {
    "qo_indptr kv_indptr kv_indices prefix_lens": ["*i32"],
    "mask_ptr mask_indptr sink_ptr window_kv_offset_ptr window_start_pos": [None],
    "sm_scale": ["fp32"],
    "kv_group_num": ["i32"],
    "SLIDING_WINDOW_SIZE xai_temperature_len": [-1],
    "logit_cap": [0.0],
    "Lq Lv BLOCK_DMODEL BLOCK_DV": [64, 128],
    "BLOCK_DPE": [0],
    "BLOCK_M": [32, 64, 128],
    "BLOCK_N": [32, 64, 128],
    "IS_CAUSAL": FLAG,
    "USE_CUSTOM_MASK SKIP_PREFIX_CUSTOM_MASK STORE_TRANSPOSE HAS_SINK": [False],
}
CHUNKS: dict[str, list[Any]] = {
    "g g_cumsum": ["*fp32"],
    "cu_seqlens chunk_indices chunk_offsets": ["*i32"],
    "scale": ["fp32"],
    "T": ["i32"],
    "H Hg HV B": [8],
    "K V": [128],
    "BT": [32, 64],
    "BK": [32, 64, 128],
    "BV": [32, 64, 128],
    "USE_G": FLAG,
    "IS_VARLEN": FLAG,
}
LORA: dict[str, list[Any]] = {
    "seg_lens seg_indptr weight_indices lora_ranks": ["*i32"],
    "scalings": ["*fp32"],
    "x_stride_1 w_stride_2 output_stride_1 stack_num": [1],
    **tiles("BLOCK_S", "BLOCK_N", "BLOCK_K"),
}

SGLANG = [
    Family(
        "fused_moe_kernel",
        "a_ptr b_ptr c_ptr",
        EXPERTS
        | {"a_desc b_desc bias_ptr a_scale_ptr b_scale_ptr": [None], "group_n group_k": [0]}
        | {"use_fp8_w8a8 use_int8_w8a8 use_int8_w8a16 per_channel_quant c_sorted": [False]},
        MOE,
    ),
    Family(
        "fused_moe_kernel_gptq_awq",
        "a_ptr c_ptr b_scale_ptr",
        EXPERTS
        | {"b_ptr b_zp_ptr": ["*u8"], "N K": [4096], "group_size": [128], "has_zp": FLAG, "stride_bsk stride_bzk": [1]}
        | {"bits": [{"use_int4_w4a16": narrow, "use_int8_w8a16": not narrow} for narrow in FLAG]}
        | {"BLOCK_SIZE_M": [16, 32, 64], "BLOCK_SIZE_N": [32, 64]},
        MOE,
        data=["*bf16"],
        unseen=True,
    ),
    Family("_fwd_kernel_stage1", "Q K_Buffer V_Buffer", DECODE, OPS + "decode_attention.py"),
    Family(
        "_fwd_grouped_kernel_stage1",
        "Q K_Buffer V_Buffer",
        DECODE | {"q_head_num": [32], "BLOCK_H": [16], "BLOCK_DPE": [0, 64]},
        OPS + "decode_attention.py",
    ),
    Family(
        "_fwd_kernel_stage2",
        "O",
        DECODE | {"Mid_O Mid_O_1 sink_ptr": ["*fp32"], "MAX_KV_SPLITS": [8], "HAS_SINK": FLAG},
        OPS + "decode_attention.py",
        unseen=True,
    ),
    Family("_fwd_kernel", "Q_Extend K_Extend V_Extend O_Extend K_Buffer V_Buffer", EXTEND, OPS + "extend_attention.py"),
    Family("_fwd_kernel_unified", "Q O K_Buffer V_Buffer", EXTEND, OPS + "extend_attention.py", unseen=True),
    Family(
        "_fwd_kernel",
        "Q K V Out",
        EXTEND | {"B_Start_Loc B_Seqlen": ["*i32"], "kv_group_num": [4], "Lk BLOCK_DMODEL": [64, 128]},
        OPS + "prefill_attention.py",
        unseen=True,
    ),
    Family("chunk_fwd_kernel_o", "q k v h o", CHUNKS, FLA + "chunk_o.py"),
    Family(
        "chunk_gated_delta_rule_fwd_kernel_h_blockdim64",
        "k v w v_new h",
        CHUNKS
        | {"gk h0 ht": ["*fp32"], "USE_GK": [False], "BV": [32, 64]}
        | {"USE_INITIAL_STATE STORE_FINAL_STATE": FLAG, "SAVE_NEW_VALUE": [True]},
        FLA + "chunk_delta_h.py",
    ),
    Family("recompute_w_u_fwd_kernel", "k v beta w u A", CHUNKS, FLA + "wy_fast.py", unseen=True),
    Family(
        "chunk_scaled_dot_kkt_fwd_kernel",
        "k beta",
        CHUNKS | {"A": ["*fp32"]},
        FLA + "chunk_scaled_dot_kkt.py",
        unseen=True,
    ),
    Family(
        "fused_recurrent_gated_delta_rule_fwd_kernel",
        "q k v beta o",
        CHUNKS
        | {"h0 ht": ["*fp32"], "BV": [8, 32], "BK": [128], "IS_BETA_HEADWISE IS_KDA": [False]}
        | {"USE_INITIAL_STATE STORE_FINAL_STATE": FLAG, "USE_QK_L2NORM_IN_KERNEL": FLAG},
        FLA + "fused_recurrent.py",
    ),
    Family(
        "_layer_norm_fwd_1pass_kernel",
        "X Y W B Z",
        {
            "Mean Rstd": ["*fp32"],
            "eps": ["fp32"],
            "BLOCK_N": WIDE,
            **dict.fromkeys(["HAS_BIAS", "HAS_Z", "NORM_BEFORE_GATE", "IS_RMS_NORM"], FLAG),
        },
        FLA + "layernorm_gated.py",
    ),
    Family(
        "l2norm_fwd_kernel",
        "x y",
        {"eps": ["fp32"], "NB T": [4096], "D BD": HEAD, "BT": [8, 16, 32, 64]},
        FLA + "l2norm.py",
        unseen=True,
    ),
    Family(
        "_w8a8_block_int8_matmul",
        "C",
        BLOCK_SIZES
        | {"A B": ["*i8"], "As Bs": ["*fp32"], "GROUP_SIZE_M": [8]}
        | {"stride_ak stride_bk stride_cn stride_As_k stride_Bs_k": [1]},
        "layers/quantization/int8_kernel.py",
    ),
    Family("_sgemm_lora_a_kernel", "x weights output", LORA, "lora/triton_ops/sgemm_lora_a.py", unseen=True),
]
