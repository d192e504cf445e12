//! Type names and declarations.

use super::tree::{BaseType, Declaration, Declarator, Rank, Tag, TypeName};
use super::{Parser, Result, Token};
use crate::types::is_kernel_typedef;

/// Words that say nothing about how a value is stored.
fn is_qualifier(word: &str) -> bool {
    matches!(
        word,
        "const" | "volatile" | "static" | "register" | "restrict" | "__restrict" | "__user"
    ) || matches!(word, "__force" | "__iomem" | "__rcu" | "__percpu" | "__signed__")
}

fn is_type_keyword(word: &str) -> bool {
    matches!(word, "void" | "char" | "short" | "int" | "long" | "signed" | "unsigned")
        || matches!(word, "struct" | "union" | "enum" | "__auto_type" | "auto" | "__attribute__")
        || is_typeof(word)
}

fn is_typeof(word: &str) -> bool {
    matches!(word.trim_matches('_'), "typeof" | "typeof_unqual")
}

impl Parser<'_> {
    /// Whether a type surely starts `ahead` tokens away.
    pub(super) fn is_type_at(&self, ahead: usize) -> bool {
        let Some(Token::Word(word)) = self.peek(ahead) else { return false };
        let is_pointer = self.text(ahead + 1) == "*" && matches!(self.text(ahead + 2), ")" | "*");
        is_qualifier(word)
            || is_type_keyword(word)
            || is_kernel_typedef(word)
            || word.ends_with("_t")
            || is_pointer
    }

    pub(super) fn type_name(&mut self) -> Result<TypeName> {
        Ok(TypeName { base: self.base_type()?, declarator: self.declarator()? })
    }

    /// Parses up to and including the semicolon.
    pub(super) fn declaration(&mut self) -> Result<Declaration> {
        let base = self.base_type()?;
        let mut declarators = Vec::new();
        loop {
            let mut declarator = self.declarator()?;
            declarator.bit_width = self.eat(":").then(|| self.conditional()).transpose()?;
            declarator.initial = self.eat("=").then(|| self.initializer()).transpose()?;
            declarators.push(declarator);
            if !self.eat(",") {
                self.require(";")?;
                return Ok(Declaration { base, declarators });
            }
        }
    }

    /// Skips `_Static_assert(...);`, which the kernel's compiler has checked.
    pub(super) fn skip_assertion(&mut self) -> Result<bool> {
        let found = self.eat("_Static_assert");
        if found {
            self.skip_group()?;
            self.require(";")?;
        }
        Ok(found)
    }

    fn skip_qualifiers(&mut self) -> Result<()> {
        loop {
            if self.eat("__attribute__") {
                self.skip_group()?;
            } else if is_qualifier(self.text(0)) {
                self.advance();
            } else {
                return Ok(());
            }
        }
    }

    fn base_type(&mut self) -> Result<BaseType> {
        self.skip_qualifiers()?;
        if let Some(integer) = self.integer_type()? {
            return Ok(integer);
        }
        match self.word().ok_or_else(|| self.unexpected("a type"))? {
            "void" => Ok(BaseType::Void),
            "__auto_type" | "auto" => Ok(BaseType::Inferred),
            "struct" => self.tagged(Tag::Struct),
            "union" => self.tagged(Tag::Union),
            "enum" => self.tagged(Tag::Enum),
            word if is_typeof(word) => {
                Ok(BaseType::TypeOf(Box::new(self.nested(Self::parenthesised_argument)?)))
            }
            name => Ok(BaseType::Named(Tag::Typedef, name.to_owned())),
        }
    }

    fn integer_type(&mut self) -> Result<Option<BaseType>> {
        let (mut rank, mut signed) = (None, None);
        loop {
            match self.text(0) {
                "char" => rank = Some(Rank::Char),
                "short" => rank = Some(Rank::Short),
                "int" => rank = rank.or(Some(Rank::Int)),
                "long" if rank == Some(Rank::Long) => rank = Some(Rank::LongLong),
                "long" => rank = Some(Rank::Long),
                "signed" => signed = Some(true),
                "unsigned" => signed = Some(false),
                _ if rank.is_none() && signed.is_none() => return Ok(None),
                _ => {
                    return Ok(Some(BaseType::Integer { rank: rank.unwrap_or(Rank::Int), signed }));
                }
            }
            self.advance();
            self.skip_qualifiers()?;
        }
    }

    fn tagged(&mut self, tag: Tag) -> Result<BaseType> {
        self.skip_qualifiers()?;
        let name = self.word().map(str::to_owned);
        if tag == Tag::Enum || !self.eat("{") {
            return Ok(BaseType::Named(tag, name.ok_or_else(|| self.unexpected("a name"))?));
        }
        let mut members = Vec::new();
        while !self.eat("}") {
            if !self.skip_assertion()? {
                members.push(self.nested(Self::declaration)?);
            }
        }
        Ok(BaseType::Record { tag, name, members })
    }

    fn declarator(&mut self) -> Result<Declarator> {
        let depth = self.depth;
        let mut declarator = Declarator::default();
        self.skip_qualifiers()?;
        while self.eat("*") {
            self.descend()?;
            declarator.pointers += 1;
            self.skip_qualifiers()?;
        }
        declarator.name = self.word().map(str::to_owned);
        while self.eat("[") {
            self.descend()?;
            let len = (self.text(0) != "]").then(|| self.conditional()).transpose()?;
            declarator.dimensions.push(len);
            self.require("]")?;
        }
        self.skip_qualifiers()?;
        self.depth = depth;
        Ok(declarator)
    }
}
