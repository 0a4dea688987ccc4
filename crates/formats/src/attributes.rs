//! A slice's attributes as a JSON object, which is how tables store them.

use serde_json::{Map, Value};
use wavetap_model::{Attribute, AttributeValue};

pub fn to_json(attributes: &[Attribute]) -> Map<String, Value> {
    let member = |Attribute { name, value }: &Attribute| {
        let value = match value {
            AttributeValue::Flag(flag) => Value::from(*flag),
            AttributeValue::Integer(number) => Value::from(*number),
            AttributeValue::Real(number) => Value::from(*number),
            AttributeValue::Text(text) => Value::from(text.as_str()),
        };
        (name.to_string(), value)
    };
    attributes.iter().map(member).collect()
}

pub fn from_json(object: Map<String, Value>) -> Vec<Attribute> {
    let attribute = |(name, json): (String, _)| Attribute { name: name.into(), value: value(json) };
    object.into_iter().map(attribute).collect()
}

/// JSON has `null` for a number that is not finite. What fits no other type stays JSON text.
pub fn value(json: Value) -> AttributeValue {
    match json {
        Value::Null => AttributeValue::Real(f64::NAN),
        Value::Bool(flag) => AttributeValue::Flag(flag),
        Value::String(text) => AttributeValue::Text(text.into()),
        Value::Number(number) if let Some(whole) = number.as_i64() => {
            AttributeValue::Integer(whole)
        }
        Value::Number(number) if let (true, Some(real)) = (number.is_f64(), number.as_f64()) => {
            AttributeValue::Real(real)
        }
        other => AttributeValue::Text(other.to_string().into()),
    }
}
