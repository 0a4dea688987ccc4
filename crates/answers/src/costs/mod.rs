//! What each of PyTorch's operators has to compute and to move, by the shapes of its inputs.
//!
//! A multiplication and an addition are two FLOPs. Each input is read once, and each output written
//! once. To model another operator, add its name to a row of [`TABLE`], or add a row.

mod inputs;
mod models;

use wavetap_model::{Peaks, Precision};

pub use self::inputs::{ARGUMENTS, Inputs, Tensor};
use self::models::*;
use crate::results::Category::{self, *};

/// The work of one call. What a model can't tell is `None`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    pub flops: Option<f64>,
    pub bytes: f64,
    /// For work on the matrix units, or else `None`: the rest is bound by memory.
    pub precision: Option<Precision>,
}

impl Cost {
    /// The least time that it could take: the roofline.
    pub fn floor_ns(&self, peaks: &Peaks) -> Option<f64> {
        let moving = self.bytes / peaks.bytes_per_second?;
        let computing = match self.precision {
            Some(precision) => self.flops? / peaks.flops_per_second(precision)?,
            None => 0.0,
        };
        Some(moving.max(computing) * 1e9)
    }
}

pub type Model = fn(&Inputs) -> Option<Cost>;

/// Names are without `aten::`, `_foreach_` and the `_` of an operator that works in place. One that
/// ends in `*` is the start of many.
#[rustfmt::skip]
const TABLE: &[(&str, Category, Model)] = &[
    ("mm bmm mv dot _int_mm", Product, |it| product(it, 0, None)),
    ("addmm baddbmm addmv _addmm_activation", Product, |it| product(it, 1, None)),
    ("_scaled_mm", Product, |it| product(it, 0, Some(scaled_width(it, 6)))),
    ("_grouped_mm", Product, |it| grouped_product(it, 2, None)),
    ("_scaled_grouped_mm", Product, |it| grouped_product(it, 4, Some(scaled_width(it, 7)))),
    ("_scaled_mm_v2 _scaled_grouped_mm_v2 addbmm triton_tem_*", Product, unknown),

    ("_scaled_dot_product_flash_attention", Attention, |it| attention(it, HEADS_FIRST, 4)),
    ("_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention", Attention, |it| attention(it, HEADS_FIRST, 6)),
    ("_scaled_dot_product_flash_attention_backward _scaled_dot_product_efficient_attention_backward", Attention, |it| attention_backward(it, HEADS_FIRST, 11)),
    ("_scaled_dot_product_cudnn_attention_backward", Attention, |it| attention_backward(it, HEADS_FIRST, 14)),
    ("_flash_attention_forward", Attention, |it| attention(it, TOKENS_FIRST, 8)),
    ("flash_attn::_flash_attn_forward", Attention, |it| attention(it, TOKENS_FIRST, 5)),
    ("_flash_attention_backward flash_attn::_flash_attn_backward", Attention, |it| attention_backward(it, TOKENS_FIRST, 11)),
    ("_efficient_attention_* flash_attn::* _vllm_fa* vllm::unified_attention* _C::paged_attention*", Attention, unknown),

    ("convolution _convolution", Convolution, convolution),
    ("convolution_backward", Convolution, convolution_backward),
    ("cudnn_convolution* miopen_convolution* miopen_depthwise_convolution*", Convolution, unknown),

    ("native_layer_norm native_group_norm native_batch_norm _native_batch_norm_legit* cudnn_batch_norm \
      miopen_batch_norm _batch_norm_with_update _softmax _log_softmax", Normalisation, |it| normalisation(it, 1, 5.0)),
    ("_fused_rms_norm _C::rms_norm", Normalisation, |it| normalisation(it, 1, 4.0)),
    ("_C::fused_add_rms_norm", Normalisation, unknown),
    ("native_layer_norm_backward native_group_norm_backward native_batch_norm_backward batch_norm_backward \
      cudnn_batch_norm_backward miopen_batch_norm_backward _fused_rms_norm_backward", Normalisation, |it| normalisation(it, 2, 8.0)),
    ("_softmax_backward_data _log_softmax_backward_data", Normalisation, |it| normalisation(it, 2, 4.0)),

    ("abs neg sign sgn exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sin cos tan tanh erf sigmoid \
      floor ceil round trunc relu gelu silu mish elu leaky_relu hardswish hardsigmoid hardtanh softplus threshold \
      clamp clamp_min clamp_max nan_to_num tril triu bitwise_not native_dropout", Elementwise, |it| elementwise(it, 1, None)),
    ("add sub rsub mul div pow remainder fmod maximum minimum lerp masked_fill bitwise_and bitwise_or bitwise_xor \
      threshold_backward gelu_backward silu_backward sigmoid_backward tanh_backward leaky_relu_backward \
      elu_backward hardswish_backward hardtanh_backward native_dropout_backward", Elementwise, |it| elementwise(it, 2, None)),
    ("where addcmul addcdiv", Elementwise, |it| elementwise(it, 3, None)),
    ("eq ne lt le gt ge logical_and logical_or", Elementwise, |it| elementwise(it, 2, Some(1.0))),
    ("isnan logical_not", Elementwise, |it| elementwise(it, 1, Some(1.0))),
    ("copy", Elementwise, copy),
    ("fill zero", Elementwise, |it| moving(it.tensor(0).or(it.list(0))?.bytes())),
    ("cat", Elementwise, |it| moving(2.0 * it.list(0)?.bytes())),
    ("triton_poi_*", Elementwise, generated),

    ("sum mean prod amax amin max min argmax argmin all any var std var_mean std_mean", Reduction, |it| reduction(it, 1)),
    ("norm linalg_vector_norm", Reduction, |it| reduction(it, 2)),
    ("triton_red_* triton_per_*", Reduction, generated),
];

/// What [`TABLE`] says of an operator, or of a kernel that `torch.compile` made.
pub fn look_up(name: &str) -> Option<(Category, Model)> {
    let name = name.trim_start_matches("aten::").trim_start_matches("_foreach_");
    let name = name.strip_suffix('_').unwrap_or(name);
    let fits =
        |listed: &str| listed.strip_suffix('*').map_or(listed == name, |it| name.starts_with(it));
    let row = TABLE.iter().find(|(names, ..)| names.split_whitespace().any(fits))?;
    Some((row.1, row.2))
}
