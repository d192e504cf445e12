//! The text of a condition.

use tracemill_model::printable;

use super::{Comparison, Expression, Operand, Operator};

const MAX_DEPTH: usize = 100;

/// Longer ones before their prefixes.
const OPERATORS: [(&str, Operator); 8] = [
    ("==", Operator::Equal),
    ("!=", Operator::NotEqual),
    ("<=", Operator::LessOrEqual),
    (">=", Operator::GreaterOrEqual),
    ("<", Operator::Less),
    (">", Operator::Greater),
    ("&", Operator::SharesBits),
    ("~", Operator::Matches),
];

/// What should have come next.
type Parsed<T> = Result<T, String>;

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut parser = Parser { rest: text.trim(), depth: 0 };
        let parsed = parser.any().and_then(|expression| match parser.rest {
            "" => Ok(expression),
            _ => Err("`&&` or `||`".to_owned()),
        });
        parsed.map_err(|expected| match parser.rest.chars().take(40).collect::<String>() {
            rest if rest.is_empty() => format!("expected {expected} at the end"),
            rest => format!("expected {expected} at `{}`", printable(rest)),
        })
    }
}

impl<'a> Parser<'a> {
    fn take(&mut self, len: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest.trim_start();
        taken
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.starts_with(token) && !self.take(token.len()).is_empty()
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()))
    }

    fn list(
        &mut self,
        separator: &str,
        part: fn(&mut Self) -> Parsed<Expression>,
    ) -> Parsed<Vec<Expression>> {
        let mut parts = vec![part(self)?];
        while self.eat(separator) {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    fn any(&mut self) -> Parsed<Expression> {
        self.list("||", |parser| parser.list("&&", Self::unary).map(Expression::All))
            .map(Expression::Any)
    }

    fn unary(&mut self) -> Parsed<Expression> {
        self.depth += 1;
        let expression = if self.depth > MAX_DEPTH {
            return Err(format!("at most {MAX_DEPTH} levels of nesting"));
        } else if self.eat("!") {
            Expression::Not(Box::new(self.unary()?))
        } else if self.eat("(") {
            Some(self.any()?).filter(|_| self.eat(")")).ok_or("`)`")?
        } else {
            Expression::Compare(self.comparison()?)
        };
        self.depth -= 1;
        Ok(expression)
    }

    fn comparison(&mut self) -> Parsed<Comparison> {
        let path = self.take_while(|c| c.is_alphanumeric() || "_.".contains(c));
        let (path, is_function) =
            path.strip_suffix(".function").map_or((path, false), |path| (path, true));
        // This tells the kernel where a string is. A trace holds the string, if it has it at all.
        let field = path.strip_suffix(".ustring").unwrap_or(path).to_owned();
        if field.is_empty() {
            return Err("a field's name".to_owned());
        }
        self.eat(".ustring");
        let is_function = is_function || self.eat(".function");
        let found =
            OPERATORS.iter().find(|(token, _)| !self.rest.starts_with("&&") && self.eat(token));
        let (_, operator) = *found.ok_or("one of == != < <= > >= & ~")?;
        let operand = match self.operand()? {
            Operand::Text(name) if is_function => Operand::Function(name),
            _ if is_function => return Err("a function's name".to_owned()),
            operand => operand,
        };
        Ok(Comparison { field, operator, operand })
    }

    fn operand(&mut self) -> Parsed<Operand> {
        if self.eat("CPUS{") {
            let cpus = self.take_while(|c| c != '}').parse().ok().filter(|_| self.eat("}"));
            return Ok(Operand::Cpus(cpus.ok_or("a list such as CPUS{0,2-3}")?));
        }
        if let Some(quote) = self.rest.chars().next().filter(|c| matches!(c, '"' | '\'')) {
            let len = self.rest[1..].find(quote).ok_or("a string with a closing quote")?;
            return Ok(Operand::Text(self.take(len + 2)[1..=len].to_owned()));
        }
        let before = self.rest;
        let word = self.take_while(|c| !c.is_whitespace() && !"()&|=<>!~".contains(c));
        match number(word) {
            Some(number) => Ok(Operand::Number(number)),
            None if let Some(fraction) = fraction(word) => Ok(Operand::Fraction(fraction)),
            None if word.starts_with(|c: char| !c.is_ascii_digit() && c != '-') => {
                Ok(Operand::Text(word.to_owned()))
            }
            None => {
                self.rest = before;
                Err("a number of up to 64 bits, or a string in quotes".to_owned())
            }
        }
    }
}

fn fraction(word: &str) -> Option<f64> {
    let is_number = word.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
    word.parse().ok().filter(|_| is_number && word.contains(['.', 'e', 'E']))
}

/// In C's notation.
fn number(word: &str) -> Option<i128> {
    let (sign, word) = word.strip_prefix('-').map_or((1, word), |rest| (-1, rest));
    let (radix, digits) = match word.strip_prefix("0x").or(word.strip_prefix("0X")) {
        Some(digits) => (16, digits),
        None => (if word.starts_with('0') { 8 } else { 10 }, word),
    };
    Some(sign * i128::from(u64::from_str_radix(digits, radix).ok()?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_error_says_what_is_missing_and_where() {
        for (text, message) in [
            ("a = 1", "expected one of == != < <= > >= & ~ at `= 1`"),
            ("a && b", "expected one of == != < <= > >= & ~ at `&& b`"),
            ("(a == 1", "expected `)` at the end"),
            ("a == 1 b", "expected `&&` or `||` at `b`"),
            ("a == \"x", "expected a string with a closing quote at `\"x`"),
            ("a == 09", "expected a number of up to 64 bits, or a string in quotes at `09`"),
            ("a == 1 ||", "expected a field's name at the end"),
        ] {
            assert_eq!(Expression::parse(text), Err(message.to_owned()));
        }
        assert!(Expression::parse(&"(".repeat(100_000)).unwrap_err().contains("100 levels"));
    }

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(3000))]

        #[test]
        fn space_between_tokens_changes_nothing(
            tokens in prop::collection::vec(prop::sample::select(
                vec!["a==1", "é~'ü *'", "b&CPUS{1-2}", "c<=-0x1f", "(", ")", "!", "&&", "||"]), 0..8),
        ) {
            let spaced = Expression::parse(&tokens.join(" \r\n\t")).ok();
            prop_assert!(spaced.is_none() || spaced == Expression::parse(&tokens.concat()).ok());
        }
    }
}
