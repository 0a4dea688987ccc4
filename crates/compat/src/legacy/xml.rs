//! What AMD calls XML. No library reads it: values need no quotes, and `#` starts a comment
//! anywhere outside a value, even within a tag. Well-formed files are read too.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::rocprofv3::read_text;

/// Names are in lower case.
#[derive(Debug, PartialEq)]
pub struct Element {
    pub name: String,
    /// `file:line`.
    pub place: String,
    /// The position of the element that it is in.
    pub parent: Option<usize>,
    attributes: Vec<(String, String)>,
}

impl Element {
    pub fn get(&self, attribute: &str) -> Option<&str> {
        self.attributes().find(|(name, _)| *name == attribute).map(|(_, value)| value)
    }

    pub fn attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.attributes.iter().map(|(name, value)| (name.as_str(), value.trim()))
    }
}

/// The elements of one file, and the files that it includes.
#[derive(Default)]
pub struct Document {
    /// In the order of their starts.
    pub elements: Vec<Element>,
    /// What `#include "…"` names.
    pub includes: Vec<String>,
}

pub fn read(path: &Path) -> Result<Document> {
    parse(&path.display().to_string(), &read_text(path)?)
}

fn parse(file: &str, text: &str) -> Result<Document> {
    let mut parser = Parser { file, rest: text, line: 1, document: Document::default() };
    parser.elements().with_context(|| parser.place())?;
    Ok(parser.document)
}

struct Parser<'a> {
    file: &'a str,
    rest: &'a str,
    line: usize,
    document: Document,
}

impl<'a> Parser<'a> {
    fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    fn elements(&mut self) -> Result<()> {
        let mut open: Option<usize> = None;
        loop {
            self.skip_comments();
            let innermost = open.map(|at| &self.document.elements[at]);
            let (expected, outer) =
                innermost.map_or((None, None), |it| (Some(it.name.clone()), it.parent));
            if self.rest.is_empty() {
                return expected.map_or(Ok(()), |name| bail!("<{name}> has no end. Add </{name}>"));
            } else if self.take("</") {
                let name = self.name()?;
                ensure!(
                    expected.as_ref() == Some(&name),
                    "</{name}> ends no element that is open here. Correct it"
                );
                self.skip_comments();
                self.need(">")?;
                open = outer;
            } else {
                self.need("<")?;
                let (place, name) = (self.place(), self.name()?);
                let attributes = self.attributes()?;
                self.document.elements.push(Element { name, place, parent: open, attributes });
                if !self.take("/>") {
                    self.need(">")?;
                    open = Some(self.document.elements.len() - 1);
                }
            }
        }
    }

    fn attributes(&mut self) -> Result<Vec<(String, String)>> {
        let mut attributes = Vec::new();
        loop {
            self.skip_comments();
            if self.rest.starts_with(['>', '/']) {
                return Ok(attributes);
            }
            let name = self.name()?;
            self.skip_comments();
            self.need("=")?;
            attributes.push((name, self.value()?));
        }
    }

    fn value(&mut self) -> Result<String> {
        self.until(|letter| letter != ' ');
        let text = match self.rest.chars().next().filter(|first| "\"'".contains(*first)) {
            Some(quote) => {
                let length = self.rest[1..].find(quote).context("a quote has no end. Add one")?;
                &self.advance(length + 2)[1..=length]
            }
            None => {
                let end = self.rest.find(|letter: char| letter.is_whitespace() || letter == '>');
                let end = end.unwrap_or(self.rest.len());
                let is_closed =
                    self.rest[..end].ends_with('/') && self.rest[end..].starts_with('>');
                self.advance(end - usize::from(is_closed))
            }
        };
        let entities =
            [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
        Ok(entities
            .iter()
            .fold(text.into(), |text: String, (entity, sign)| text.replace(entity, sign)))
    }

    fn name(&mut self) -> Result<String> {
        let name = self.until(|letter| !letter.is_alphanumeric() && !"_-:".contains(letter));
        ensure!(!name.is_empty(), self.expected("a name"));
        Ok(name.to_lowercase())
    }

    fn skip_comments(&mut self) {
        loop {
            self.until(|letter| !letter.is_whitespace());
            let comments = [("#", "\n"), ("<!--", "-->"), ("<?", "?>")];
            let Some((_, end)) = comments.iter().find(|(start, _)| self.rest.starts_with(start))
            else {
                return;
            };
            let comment =
                self.advance(self.rest.find(end).map_or(self.rest.len(), |at| at + end.len()));
            let included = comment.strip_prefix("#include").and_then(|rest| rest.split('"').nth(1));
            self.document.includes.extend(included.map(String::from));
        }
    }

    fn need(&mut self, sign: &str) -> Result<()> {
        ensure!(self.take(sign), self.expected(&format!("`{sign}`")));
        Ok(())
    }

    fn expected(&self, what: &str) -> String {
        let found =
            String::from_iter(self.rest.lines().next().unwrap_or_default().chars().take(30));
        format!("expected {what} before {found:?}. Write as in <metric name=\"A, B\"></metric>")
    }

    fn take(&mut self, sign: &str) -> bool {
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, is_end: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.rest.find(is_end).unwrap_or(self.rest.len()))
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (passed, rest) = self.rest.split_at(length);
        (self.rest, self.line) = (rest, self.line + passed.matches('\n').count());
        passed
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn amds_dialect_and_real_xml_give_the_same() {
        let theirs = "#include \"b.xml\"\n<a><M # it's <odd>\n x=p/q y=\"<#>\"></m></a>";
        let real = "<?xml version='1.0'?>\n<a><!-- <b> --><m x = 'p/q' y='&lt;#&gt;'/></a>";
        let [theirs, real] = [theirs, real].map(|text| parse("f", text).unwrap());
        assert_eq!((&theirs.elements, theirs.includes), (&real.elements, vec!["b.xml".into()]));
        let inner = &real.elements[1];
        assert_eq!((inner.get("y"), inner.parent, &*inner.place), (Some("<#>"), Some(0), "f:2"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            cases: 2000,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_gives_elements_or_a_line(text in "(<a|</a>|<!--| b=|[<>/=\"'#é \n]){0,12}") {
            match parse("f", &text) {
                Ok(document) => prop_assert!(document.elements.iter().all(|it| text.contains(&it.name))),
                Err(error) => prop_assert!(error.to_string().starts_with("f:")),
            }
        }
    }
}
