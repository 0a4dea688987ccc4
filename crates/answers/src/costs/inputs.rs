//! An operator's inputs, from the three arguments that PyTorch's profiler gives it.

use serde_json::Value;
use wavetap_model::Precision;

/// The names of those arguments. Each value is a list in JSON.
pub const ARGUMENTS: [&str; 3] = ["Input Dims", "Input type", "Concrete Inputs"];

/// A tensor's dimensions, and the bytes of each element.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub dims: Vec<f64>,
    pub width: f64,
    pub precision: Option<Precision>,
}

impl Tensor {
    fn new(dims: &Value, dtype: &str) -> Option<Tensor> {
        let dims =
            dims.as_array()?.iter().map(|it| Some(it.as_u64()? as f64)).collect::<Option<_>>()?;
        let (width, precision) = match dtype.trim_start_matches("c10::") {
            "double" => (8.0, Some(Precision::Fp64)),
            "float" => (4.0, Some(Precision::Fp32)),
            "Half" | "BFloat16" => (2.0, Some(Precision::Fp16)),
            "signed char" => (1.0, Some(Precision::Fp8)),
            name if name.starts_with("Float8") => (1.0, Some(Precision::Fp8)),
            name if name.starts_with("Float4") => (1.0, Some(Precision::Fp4)),
            "bool" | "unsigned char" => (1.0, None),
            "short int" | "short unsigned int" => (2.0, None),
            "int" | "unsigned int" => (4.0, None),
            "long" | "long int" | "long unsigned int" | "complex<float>" => (8.0, None),
            "complex<double>" => (16.0, None),
            _ => return None,
        };
        Some(Tensor { dims, width, precision })
    }

    pub fn elements(&self) -> f64 {
        self.dims.iter().product()
    }

    pub fn bytes(&self) -> f64 {
        self.elements() * self.width
    }

    /// From the last, which is 1.
    pub fn last(&self, nth: usize) -> Option<f64> {
        self.dims.iter().rev().nth(nth - 1).copied()
    }
}

/// What is known of each input, by its position.
pub struct Inputs {
    dims: Vec<Value>,
    pub types: Vec<String>,
    values: Vec<String>,
}

impl Inputs {
    /// Old traces lack the values.
    pub fn parse([dims, types, values]: [&str; 3]) -> Option<Inputs> {
        Some(Inputs {
            dims: serde_json::from_str(dims).ok()?,
            types: serde_json::from_str(types).ok()?,
            values: serde_json::from_str(values).unwrap_or_default(),
        })
    }

    pub fn tensor(&self, at: usize) -> Option<Tensor> {
        Tensor::new(self.dims.get(at)?, self.types.get(at)?)
    }

    /// Those among the first `count`.
    pub fn tensors(&self, count: usize) -> impl Iterator<Item = Tensor> {
        (0..count.min(self.dims.len())).filter_map(|at| self.tensor(at))
    }

    /// A list of tensors, as one that has all their elements. Only wavetap records their type.
    pub fn list(&self, at: usize) -> Option<Tensor> {
        let dtype = self
            .values
            .get(at)
            .filter(|_| self.types.get(at).is_some_and(|it| it == "TensorList"))?;
        let each = self.dims.get(at)?.as_array()?.iter().map(|dims| Tensor::new(dims, dtype));
        let all: Vec<Tensor> = each.collect::<Option<_>>()?;
        Some(Tensor { dims: vec![all.iter().map(Tensor::elements).sum()], ..all.first()?.clone() })
    }

    /// A number or a list of them, with 1 for true.
    pub fn numbers(&self, at: usize) -> Option<Vec<f64>> {
        let number = |text: &str| match text.trim() {
            "True" => Some(1.0),
            "False" => Some(0.0),
            text => text.parse().ok(),
        };
        self.values.get(at)?.trim_matches(['[', ']']).split(',').map(number).collect()
    }

    pub fn flag(&self, at: usize) -> Option<bool> {
        Some(*self.numbers(at)?.first()? != 0.0)
    }
}
