//! A call's arguments, as roctracer prints them.

use wavetap_model::{Argument, CallDetail};

/// HIP's are `( dst(0x10) size(4))`. HSA's are `(0x10, 4) = 0`, and go by their positions.
pub fn parse(text: &str) -> Option<CallDetail> {
    let argument = |name: &str, value: &str| Argument {
        name: name.into(),
        type_name: "".into(),
        value: value.into(),
    };
    let text = text.strip_prefix('(')?;
    let mut detail = CallDetail::default();
    if let Some(list) = text.strip_prefix(' ') {
        let pairs = split(list.strip_suffix(')')?, ' ').filter_map(|item| item.split_once('('));
        let named = |(name, value): (_, &str)| Some(argument(name, value.strip_suffix(')')?));
        detail.arguments.extend(pairs.filter_map(named));
    } else {
        let (list, result) = text.rsplit_once(") = ").or(text.rsplit_once(')'))?;
        let numbered = |(n, value)| argument(&format!("arg{n}"), value);
        detail.arguments.extend((0..).zip(split(list, ',')).map(numbered));
        detail.result = result.parse().ok();
    }
    (detail != CallDetail::default()).then_some(detail)
}

/// Cuts at each `separator` that is outside all brackets. roctracer leaves the last parenthesis
/// of a struct open, as in `{y(1) x(4}`, so a brace closes all that was opened inside it.
fn split(list: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut open = Vec::new();
    let is_cut = move |letter| {
        match letter {
            '(' | '{' => open.push(letter),
            ')' => drop(open.pop_if(|last| *last == '(')),
            '}' => while open.pop().is_some_and(|last| last != '{') {},
            _ => {}
        }
        letter == separator && open.is_empty()
    };
    list.split(is_cut).map(str::trim).filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_are_read() {
        for (text, expected, result) in [
            ("( k(f(int, int)) n({y(1) x(4}) s(0))", "k=f(int, int);n={y(1) x(4};s=0;", None),
            ("({handle=3, x=1}, 17) = 0", "arg0={handle=3, x=1};arg1=17;", Some(0)),
            ("(1) = void", "arg0=1;", None),
            ("() = 7", "", Some(7)),
        ] {
            let detail = parse(text).unwrap();
            let shown = detail.arguments.iter().map(|a| format!("{}={};", a.name, a.value));
            assert_eq!((&*String::from_iter(shown), detail.result), (expected, result));
        }
        assert_eq!((parse("( ))"), parse("")), (None, None));
    }
}
