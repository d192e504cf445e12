//! The parser's state, and its small steps.

use super::DEEPEST;
use super::tree::{Id, Node};

pub(super) struct Parser<'a> {
    pub rest: &'a str,
    pub nodes: Vec<Node<'a>>,
    /// What `S_`, `S0_` and so on stand for.
    pub substitutions: Vec<Id>,
    /// What a constructor would be called here.
    pub last_name: &'a str,
    pub has_old_scopes: bool,
    /// In the type of a conversion operator, where template arguments belong to the operator.
    pub is_in_conversion: bool,
    depth: u32,
}

impl<'a> Parser<'a> {
    pub fn new(name: &'a str, has_old_scopes: bool) -> Self {
        Self {
            rest: name,
            nodes: Vec::with_capacity(name.len() / 2),
            substitutions: Vec::new(),
            last_name: "",
            has_old_scopes,
            is_in_conversion: false,
            depth: 0,
        }
    }

    pub fn whole(mut self) -> Option<(Vec<Node<'a>>, Id)> {
        self.expect("_Z")?;
        let mut root = self.encoding(true)?;
        while let Some(suffix) = self.clone_suffix() {
            let suffix = self.add(Node::Name(suffix));
            root = self.add(Node::Pair(root, " [clone ", suffix, "]"));
        }
        self.rest.is_empty().then_some((self.nodes, root))
    }

    /// `.cold` or `.isra.0`.
    fn clone_suffix(&mut self) -> Option<&'a str> {
        let is_word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        let word = self.rest.strip_prefix('.').filter(|it| it.starts_with(is_word))?;
        let mut after = word.trim_start_matches(is_word);
        let is_digit = |c: char| c.is_ascii_digit();
        while let Some(number) = after.strip_prefix('.').filter(|it| it.starts_with(is_digit)) {
            after = number.trim_start_matches(is_digit);
        }
        self.take(self.rest.len() - after.len())
    }

    pub fn add(&mut self, node: Node<'a>) -> Id {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// The next two bytes; zeros at the end.
    pub fn peek(&self) -> [u8; 2] {
        [0, 1].map(|index| self.rest.as_bytes().get(index).copied().unwrap_or(0))
    }

    pub fn take(&mut self, len: usize) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(len)?;
        Some(taken)
    }

    pub fn take_while(&mut self, is_wanted: impl Fn(&u8) -> bool) -> Option<&'a str> {
        self.take(self.rest.bytes().take_while(is_wanted).count())
    }

    pub fn expect(&mut self, text: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(text)?;
        Some(())
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.expect(text).is_some()
    }

    pub fn number(&mut self) -> Option<usize> {
        self.take_while(u8::is_ascii_digit)?.parse().ok()
    }

    /// `_` is 0, `0_` is 1, and so on.
    pub fn index(&mut self, radix: u32) -> Option<usize> {
        let digits = self.take_while(|byte| char::from(*byte).is_digit(radix))?;
        self.expect("_")?;
        if digits.is_empty() {
            Some(0)
        } else {
            Some(usize::from(u16::from_str_radix(digits, radix).ok()?) + 1)
        }
    }

    pub fn until(&mut self, end: &str, item: fn(&mut Self) -> Option<Id>) -> Option<Vec<Id>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(item(self)?);
        }
        Some(items)
    }

    /// Whether this is within another name.
    pub fn is_nested(&self) -> bool {
        self.depth > 1
    }

    pub fn deeper<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let parsed = if self.depth > DEEPEST { None } else { parse(self) };
        self.depth -= 1;
        parsed
    }
}
