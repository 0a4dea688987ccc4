//! The formulas of the [table](super::TABLE).

use wavetap_model::Precision;

use super::{Cost, Inputs, Tensor};

/// The positions of the heads and of the tokens among the four dimensions of attention's inputs.
pub const HEADS_FIRST: [usize; 2] = [1, 2];
pub const TOKENS_FIRST: [usize; 2] = [2, 1];

pub fn unknown(_: &Inputs) -> Option<Cost> {
    None
}

pub fn moving(bytes: f64) -> Option<Cost> {
    streaming(0.0, bytes)
}

fn streaming(flops: f64, bytes: f64) -> Option<Cost> {
    Some(Cost { flops: Some(flops), bytes, precision: None })
}

fn on_matrix_units(flops: f64, bytes: f64, operand: &Tensor) -> Option<Cost> {
    Some(Cost { flops: Some(flops), bytes, precision: Some(operand.precision?) })
}

fn bytes_of(inputs: &Inputs, count: usize) -> f64 {
    inputs.tensors(count).map(|it| it.bytes()).sum()
}

/// The bytes of an element of a scaled product's result, by the `c10::ScalarType` at that position.
pub fn scaled_width(inputs: &Inputs, at: usize) -> f64 {
    match inputs.numbers(at).as_deref() {
        Some([6.0]) => 4.0,
        Some([5.0 | 15.0]) => 2.0,
        _ => 1.0,
    }
}

/// Of the inputs at `first` and after it. One before them is a bias.
pub fn product(inputs: &Inputs, first: usize, width: Option<f64>) -> Option<Cost> {
    let [left, right] = [inputs.tensor(first)?, inputs.tensor(first + 1)?];
    let columns = if right.dims.len() > 1 { right.last(1)? } else { 1.0 };
    let outputs = left.dims.split_last()?.1.iter().product::<f64>() * columns;
    let packing = if left.precision == Some(Precision::Fp4) { 2.0 } else { 1.0 };
    let flops = 2.0 * packing * left.elements() * columns + first as f64 * outputs;
    let bytes = bytes_of(inputs, first + 2) + outputs * width.unwrap_or(left.width);
    on_matrix_units(flops, bytes, &left)
}

/// An operand of two dimensions is cut into groups by the offsets at `offsets`.
pub fn grouped_product(inputs: &Inputs, offsets: usize, width: Option<f64>) -> Option<Cost> {
    let [left, right] = [inputs.tensor(0)?, inputs.tensor(1)?];
    let outputs = left.last(2)? * right.last(1)?;
    let (products, results) = match (&left.dims[..], right.dims.len()) {
        (&[groups, _, _], 3) => (groups, groups),
        ([_, _], 2) => (1.0, inputs.tensor(offsets)?.elements()),
        _ => (1.0, 1.0),
    };
    let bytes = left.bytes() + right.bytes() + results * outputs * width.unwrap_or(left.width);
    on_matrix_units(2.0 * products * outputs * left.last(1)?, bytes, &left)
}

/// The FLOPs of its two products, the bytes of its three inputs and its output, and the query. A
/// causal mask saves half. With more keys than queries, what it saves depends on the kernel.
fn attend(
    inputs: &Inputs,
    first: usize,
    [heads, tokens]: [usize; 2],
    causal: usize,
) -> Option<(f64, f64, Tensor)> {
    let [query, key, value] =
        [0, 1, 2].map(|at| inputs.tensor(first + at).filter(|it| it.dims.len() == 4));
    let (query, key, value) = (query?, key?, value?);
    let (queries, keys) = (query.dims[tokens], key.dims[tokens]);
    let share = match inputs.flag(causal)? && queries > 1.0 {
        true => (queries == keys).then_some(0.5)?,
        false => 1.0,
    };
    let rows = query.dims[0] * query.dims[heads] * queries;
    let flops = 2.0 * rows * keys * (query.dims[3] + value.dims[3]) * share;
    let bytes = query.bytes() + key.bytes() + value.bytes() + rows * value.dims[3] * query.width;
    Some((flops, bytes, query))
}

pub fn attention(inputs: &Inputs, order: [usize; 2], causal: usize) -> Option<Cost> {
    let (flops, bytes, query) = attend(inputs, 0, order, causal)?;
    on_matrix_units(flops, bytes, &query)
}

/// It has five products to the forward pass's two, and a gradient for each tensor.
pub fn attention_backward(inputs: &Inputs, order: [usize; 2], causal: usize) -> Option<Cost> {
    let (flops, bytes, query) = attend(inputs, 1, order, causal)?;
    on_matrix_units(2.5 * flops, 2.0 * bytes, &query)
}

/// Each weight meets each position of `image`: the output, or in a transposed one, the input.
fn convolving(image: &Tensor, weight: &Tensor) -> Option<f64> {
    Some(2.0 * image.elements() / image.dims.get(1)? * weight.elements())
}

pub fn convolution(inputs: &Inputs) -> Option<Cost> {
    let [input, weight] = [inputs.tensor(0)?, inputs.tensor(1)?];
    let is_transposed = inputs.flag(6)?;
    let channels = if is_transposed {
        weight.dims.get(1)? * inputs.numbers(8)?[0]
    } else {
        *weight.dims.first()?
    };
    let mut dims = vec![*input.dims.first()?, channels];
    for (axis, (side, kernel)) in input.dims.iter().zip(&weight.dims).skip(2).enumerate() {
        let along = |at| inputs.numbers(at).map(|all| all[axis.min(all.len() - 1)]);
        let (stride, padding, reach) = (along(3)?, along(4)?, along(5)? * (kernel - 1.0) + 1.0);
        dims.push(match is_transposed {
            true => (side - 1.0) * stride - 2.0 * padding + reach + along(7)?,
            false => ((side + 2.0 * padding - reach) / stride).floor() + 1.0,
        });
    }
    let output = Tensor { dims, ..input.clone() };
    let flops = convolving(if is_transposed { &input } else { &output }, &weight)?;
    on_matrix_units(flops, bytes_of(inputs, 3) + output.bytes(), &input)
}

/// The gradients of the input and of the weights each cost a convolution, if they are wanted.
pub fn convolution_backward(inputs: &Inputs) -> Option<Cost> {
    let [gradient, input, weight] = [inputs.tensor(0)?, inputs.tensor(1)?, inputs.tensor(2)?];
    let wanted: f64 = inputs.numbers(10)?.iter().take(2).sum();
    let flops = convolving(if inputs.flag(7)? { &input } else { &gradient }, &weight)?;
    let bytes = gradient.bytes() + wanted * (input.bytes() + weight.bytes());
    on_matrix_units(wanted * flops, bytes, &input)
}

/// It reads `large` tensors of one size, and writes one. Its weights and statistics are small.
pub fn normalisation(inputs: &Inputs, large: usize, flops_each: f64) -> Option<Cost> {
    let first = inputs.tensor(0)?;
    streaming(flops_each * first.elements(), bytes_of(inputs, large) + first.bytes())
}

/// One FLOP for each element of the result, whose elements are `width` wide if they are flags. An
/// input after the first `operands` is where that goes.
pub fn elementwise(inputs: &Inputs, operands: usize, width: Option<f64>) -> Option<Cost> {
    let is_list = inputs.types.first()? == "TensorList";
    let tensor = |at| if is_list { inputs.list(at) } else { inputs.tensor(at) };
    let all = Vec::from_iter((0..operands).filter_map(tensor));
    let rank = all.iter().map(|it| it.dims.len()).max()?;
    let side = |nth| all.iter().filter_map(|it| it.last(nth)).fold(0.0, f64::max);
    let elements: f64 = (1..=rank).map(side).product();
    // A tensor of no dimensions, as a Python number becomes, does not widen the result.
    let deciding = all.iter().filter(|it| rank == 0 || !it.dims.is_empty());
    let width = width.unwrap_or(deciding.map(|it| it.width).fold(0.0, f64::max));
    streaming(elements, all.iter().map(Tensor::bytes).sum::<f64>() + elements * width)
}

pub fn copy(inputs: &Inputs) -> Option<Cost> {
    let bytes = |at| Some(inputs.tensor(at).or(inputs.list(at))?.bytes());
    moving(bytes(0)? + bytes(1)?)
}

/// Over the dimensions at `dims`, or else over all.
pub fn reduction(inputs: &Inputs, dims: usize) -> Option<Cost> {
    let input = inputs.tensor(0).or(inputs.list(0))?;
    let side = |dim: f64| input.dims.get(dim.rem_euclid(input.dims.len() as f64) as usize);
    let reduced = inputs.numbers(dims).map(|all| all.into_iter().filter_map(side).product::<f64>());
    let written = reduced.map_or(0.0, |each| input.bytes() / each.max(1.0));
    streaming(input.elements(), input.bytes() + written)
}

/// A kernel of `torch.compile` is given all that it reads and writes. What it computes is unknown.
pub fn generated(inputs: &Inputs) -> Option<Cost> {
    Some(Cost { flops: None, bytes: bytes_of(inputs, usize::MAX), precision: None })
}
