//! Markdown as paragraphs, and which of them can no longer change as more of it arrives.

use std::mem;

use latigo_words::printable;
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::{Fit, Highlighter, Para, Span, Style, Stylize, table::Table, width_of};

const EXTENSIONS: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);

#[derive(Default)]
pub(crate) struct Rendered {
    pub(crate) paras: Vec<Para>,
    /// How many of them would stay the same, whatever lines followed.
    pub(crate) stable: usize,
    /// Where the last block of the top level starts: in the source, and among the paragraphs.
    pub(crate) last_block: (usize, usize),
}

pub(crate) fn paras(source: &str, width: usize) -> Vec<Para> {
    render(&printable(source), width).paras
}

/// Only tables depend on `width`.
pub(crate) fn render(source: &str, width: usize) -> Rendered {
    let (mut writer, mut depth) = (Writer { width, ..Writer::default() }, 0);
    for (event, range) in Parser::new_ext(source, EXTENSIONS).into_offset_iter() {
        if depth == 0 {
            if !writer.done.paras.is_empty() {
                writer.done.paras.push(Para::default());
            }
            let line_start = source[..range.start].rfind('\n').map_or(0, |end| end + 1);
            writer.done.last_block = (line_start, writer.done.paras.len());
            writer.done.stable = writer.done.paras.len().saturating_sub(1);
        }
        depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
        writer.take(event);
    }
    writer.done
}

#[derive(Default)]
struct Writer {
    width: usize,
    done: Rendered,
    /// The paragraph or cell that is being written.
    spans: Vec<Span<'static>>,
    styles: Vec<Style>,
    margins: Vec<Margin>,
    /// The next number of each open list that has numbers.
    lists: Vec<Option<u64>>,
    /// The address of each open link, and the span at which its text starts.
    links: Vec<(String, usize)>,
    code: Option<(Highlighter, String)>,
    table: Option<Table>,
}

/// A quote's bar, or an item's bullet, which only its first row has.
struct Margin {
    first: Option<Span<'static>>,
    rest: Span<'static>,
}

impl Writer {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) if let Some((_, code)) = &mut self.code => *code += &text,
            Event::Code(text) => self.write(&text, Style::new().cyan()),
            Event::SoftBreak | Event::HardBreak => self.write("\n", Style::new()),
            Event::TaskListMarker(is_done) => self.write(if is_done { "[x] " } else { "[ ] " }, Style::new()),
            Event::Rule => {
                self.end_para();
                self.push(Para::of("────────".dim()));
            }
            Event::Text(text)
            | Event::Html(text)
            | Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => self.write(&text, Style::new()),
        }
    }

    fn open(&mut self, tag: Tag) {
        let style = match &tag {
            Tag::Heading { level: HeadingLevel::H1, .. } => Style::new().bold().underlined(),
            Tag::Heading { .. } | Tag::Strong | Tag::TableHead => Style::new().bold(),
            Tag::Emphasis => Style::new().italic(),
            Tag::Strikethrough => Style::new().crossed_out(),
            Tag::Link { .. } | Tag::Image { .. } => Style::new().underlined(),
            _ => Style::new(),
        };
        self.styles.push(self.style().patch(style));
        if !is_inline(tag.to_end()) {
            self.end_para();
        }
        match tag {
            Tag::BlockQuote(_) => self.margins.push(Margin { first: None, rest: "│ ".dim() }),
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let bullet = match self.lists.last_mut() {
                    Some(Some(number)) => format!("{}. ", mem::replace(number, *number + 1)),
                    _ => "- ".into(),
                };
                self.margins.push(Margin { rest: " ".repeat(bullet.len()).into(), first: Some(bullet.into()) });
            }
            Tag::CodeBlock(kind) => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { &**info } else { "" };
                self.code = Some((Highlighter::new(info.split([' ', ',']).next().unwrap_or_default()), String::new()));
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), self.spans.len()));
            }
            Tag::Table(alignments) => self.table = Some(Table { alignments, rows: Vec::new() }),
            Tag::TableHead | Tag::TableRow => self.table.iter_mut().for_each(|table| table.rows.push(Vec::new())),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::TableCell if let Some(row) = self.table.as_mut().and_then(|table| table.rows.last_mut()) => {
                row.push(mem::take(&mut self.spans));
            }
            // The address is always in sight, so that a link cannot pass for another.
            TagEnd::Link | TagEnd::Image if let Some((address, start)) = self.links.pop() => {
                if self.spans.iter().skip(start).map(|span| &*span.content).collect::<String>() != address {
                    self.write(&format!(" ({address})"), Style::new().dim());
                }
            }
            _ if is_inline(tag) => {}
            _ => self.end_para(),
        }
        match tag {
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                if self.margins.last().is_some_and(|margin| margin.first.is_some()) {
                    self.push(Para::default());
                }
                self.margins.pop();
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::CodeBlock if let Some((mut highlighter, code)) = self.code.take() => {
                code.lines().for_each(|line| self.push(Para::new(highlighter.line(line)).fit(Fit::Exact).after("  ")));
            }
            TagEnd::Table if let Some(table) = self.table.take() => {
                let indent: usize = self.margins.iter().map(|margin| width_of(&margin.rest.content)).sum();
                let start = self.done.paras.len();
                for para in table.paras(self.width.saturating_sub(indent)) {
                    self.push(para);
                }
                // One more row can change the width of every column.
                self.done.stable = start;
            }
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn write(&mut self, text: &str, style: Style) {
        self.spans.push(Span::styled(text.to_owned(), self.style().patch(style)));
    }

    fn end_para(&mut self) {
        let mut spans = mem::take(&mut self.spans);
        if let Some(last) = spans.last_mut() {
            // A block of HTML keeps its last line end.
            last.content = last.content.trim_end_matches('\n').to_owned().into();
            self.push(Para::new(spans));
        }
    }

    fn push(&mut self, para: Para) {
        let within = |para: Para, margin: &mut Margin| {
            para.behind(margin.first.take().unwrap_or_else(|| margin.rest.clone()), margin.rest.clone())
        };
        self.done.stable = self.done.paras.len();
        self.done.paras.push(self.margins.iter_mut().rev().fold(para, within));
    }
}

fn is_inline(tag: TagEnd) -> bool {
    matches!(tag, TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Link | TagEnd::Image)
}
