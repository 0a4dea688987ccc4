use proptest::prelude::*;
use wavetap_counters::expression::{Expression, MAX_DEPTH};
use wavetap_counters::{Dimension, Instances, Values};

use crate::seeded;

/// `GRID` has two shader engines of three instances, and `ENGINES` a value for each engine.
fn counter(name: &str) -> Values {
    let (engines, instances) = ((Dimension::ShaderEngine, 2), (Dimension::Instance, 3));
    let (shape, values) = match name {
        "GRID" => (vec![engines, instances], vec![1.0, 2.0, 3.0, 10.0, 20.0, 30.0]),
        "ENGINES" => (vec![engines], vec![1.0, 10.0]),
        "WIDER" => (vec![(Dimension::Instance, 4)], vec![1.0; 4]),
        "accumulate(LEVEL,HIGH_RES)" | "sm__cycles.avg" => (vec![], vec![7.0]),
        _ => Default::default(),
    };
    Values::from(&Instances { shape, values })
}

fn evaluate(text: &str) -> Vec<Option<f64>> {
    let expression: Expression = text.parse().unwrap();
    expression.evaluate(counter).instances().map(|(_, value)| value).collect()
}

fn refusal(text: &str) -> String {
    text.parse::<Expression>().unwrap_err().to_string()
}

#[test]
fn each_element_has_its_meaning() {
    for (text, expected) in [
        ("1 + 2 * 3 - 8 / 4 / 2", &[6.0][..]),
        ("0.5 * 1e3 + 25E-1 + .5 + 5000000000", &[5_000_000_503.0]),
        ("(1 + // one\n 2) * sm__cycles.avg // the end", &[21.0]),
        ("accumulate( LEVEL , HIGH_RES )", &[7.0]),
        ("60 / GRID", &[60.0, 30.0, 20.0, 6.0, 3.0, 2.0]),
        ("GRID / ENGINES", &[1.0, 2.0, 3.0, 1.0, 2.0, 3.0]),
        ("ENGINES - GRID", &[0.0, -1.0, -2.0, 0.0, -10.0, -20.0]),
        ("max(3, ENGINES, GRID - 5)", &[3.0, 3.0, 3.0, 10.0, 15.0, 25.0]),
        ("min(4, ENGINES * 2)", &[2.0, 4.0]),
        ("reduce(GRID,sum) + reduce(GRID,avr)", &[77.0]),
        ("reduce(GRID,max) - reduce(GRID,min)", &[29.0]),
        ("reduce(GRID, sum, [DIMENSION_INSTANCE])", &[6.0, 60.0]),
        ("reduce(GRID, max, [DIMENSION_XCC, DIMENSION_SHADER_ENGINE])", &[10.0, 20.0, 30.0]),
        ("select(GRID, [DIMENSION_INSTANCE=[0,2]])", &[1.0, 3.0, 10.0, 30.0]),
        ("select(GRID, [DIMENSION_SHADER_ENGINE=[1], DIMENSION_INSTANCE=[1:9]])", &[20.0, 30.0]),
        ("select(ENGINES, [DIMENSION_XCC=[0]])", &[1.0, 10.0]),
        (
            "select(GRID,[DIMENSION_INSTANCE=[2]]) - select(GRID,[DIMENSION_INSTANCE=[0]])",
            &[2.0, 20.0],
        ),
    ] {
        assert_eq!(evaluate(text), Vec::from_iter(expected.iter().copied().map(Some)), "{text}");
    }
}

#[test]
fn what_cannot_be_had_is_none_and_never_zero() {
    for text in [
        "1 / 0",
        "0 * ABSENT",
        "max(0, ABSENT)",
        "1e308 * 10",
        "reduce(1 / (GRID - 2), min)",
        "reduce(WIDER + ENGINES, sum)",
        "reduce(WIDER + GRID, sum)",
        "select(GRID, [DIMENSION_INSTANCE=[3]])",
    ] {
        assert_eq!(evaluate(text), [None], "{text}");
    }
}

#[test]
fn a_syntax_error_is_named_with_its_place() {
    for (text, words) in [
        ("", "expected a number, a counter or `(` at the end"),
        ("A + -1", "at character 5, before \"-1\""),
        ("(A + B", "expected `)` at the end"),
        ("A é B", "expected an operator at character 3"),
        ("2x", "expected a number at character 1"),
        ("max(A)", "expected `,`"),
        ("max(A, 16)", "Write reduce(X, max)"),
        ("reduce(A, mean)", "expected one of sum, avr, min, max"),
        ("select(A, [SE=[0]])", "expected one of DIMENSION_XCC,"),
        ("accumulate(A + B, NONE)", "expected `,`"),
    ] {
        assert!(refusal(text).contains(words), "{text}: {}", refusal(text));
    }
}

#[test]
fn depth_is_limited_and_length_is_not() {
    let nested = |depth| format!("{}1{}", "(".repeat(depth), ")".repeat(depth));
    assert_eq!(evaluate(&nested(MAX_DEPTH)), [Some(1.0)]);
    for text in [nested(MAX_DEPTH + 1), "reduce(".repeat(100_000), "max(1,".repeat(100_000)] {
        assert_eq!(refusal(&text), "brackets nest more than 64 deep");
    }
    assert_eq!(evaluate(&["1"; 100_000].join("+")), [Some(100_000.0)]);
}

/// Text with only the brackets that it needs, the precedence of its last operator, and its value.
fn arithmetic() -> impl Strategy<Value = (String, u8, Option<f64>)> {
    let number =
        (0..400_u32).prop_map(|n| f64::from(n) / 4.0).prop_map(|n| (n.to_string(), 2, Some(n)));
    number.prop_recursive(5, 30, 2, |inner| {
        (inner.clone(), 0..4_u8, inner).prop_map(|(left, operator, right)| {
            let (sign, level) = (['+', '-', '*', '/'][usize::from(operator)], operator / 2);
            let wrap = |text, needs| if needs { format!("({text})") } else { text };
            let value = left
                .2
                .zip(right.2)
                .map(|(a, b)| [a + b, a - b, a * b, a / b][usize::from(operator)]);
            let text = format!(
                "{} {sign} {}",
                wrap(left.0, left.1 < level),
                wrap(right.0, right.1 <= level)
            );
            (text, level, value.filter(|value| value.is_finite()))
        })
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn arithmetic_is_that_of_doubles((text, _, value) in arithmetic()) {
        prop_assert_eq!(evaluate(&text), [value]);
    }

    #[test]
    fn a_damaged_expression_is_refused_or_evaluated(at in 0..80_usize, cut in 0..4_usize, put in "[ -~é\n]{0,2}") {
        let mut text = "reduce(select(GRID,[DIMENSION_INSTANCE=[0:1]])/ENGINES,avr,[DIMENSION_WGP])*(2.5e+1+A)".to_owned();
        text.replace_range(at..at + cut, &put);
        match text.parse::<Expression>() {
            Ok(parsed) => prop_assert!(parsed.evaluate(counter).instances().count() <= 6),
            Err(error) => prop_assert!(error.to_string().starts_with("expected ")),
        }
    }
}
