#include <opsmith/core/text.h>
#include <opsmith/observers/picture.h>
#include <opsmith/observers/quoting.h>

namespace opsmith::detail {
namespace {

using Node = Picture::Node;
using Edge = Picture::Edge;

constexpr size_t kMaxLineBytes = 120;
constexpr const char* kCastColour = "#c2570c";

/// Each line is a string of its own, since Graphviz refuses one of over 16 KiB.
std::string quote_lines(const std::vector<std::string>& lines) {
  std::vector<std::string> strings;
  for (const std::string& line : lines) {
    if (line.empty()) continue;
    strings.push_back(concat("\"", escape_for_dot(shorten(line, kMaxLineBytes)), "\\n\""));
  }
  return strings.empty() ? "\"\"" : join(strings, " + ");
}

std::string label_of(const Node& node) {
  std::vector<std::string> lines = {node.title};
  lines.insert(lines.end(), node.options.begin(), node.options.end());
  for (const auto& [text, count] : node.casts) {
    lines.push_back(count == 1 ? text : concat(text, ", ", count, " times"));
  }
  for (const std::string& result : node.results) {
    lines.push_back(node.kind == Node::Kind::Input ? result : "→ " + result);
  }
  if (node.error) lines.push_back("error: " + *node.error);
  return quote_lines(lines);
}

const char* style_of(const Node& node) {
  if (node.kind == Node::Kind::Input) return R"(shape=ellipse, fillcolor="#f1f1f1")";
  if (node.error) return R"(fillcolor="#fecaca")";
  if (!node.casts.empty()) return R"(fillcolor="#fed7aa")";
  return node.kind == Node::Kind::Backward ? R"(fillcolor="#d9f2d0")" : R"(fillcolor="#dbeafe")";
}

std::string style_of(const Edge& edge) {
  switch (edge.kind) {
    case Edge::Kind::CastArgument:
      return concat(", color=\"", kCastColour, "\", fontcolor=\"", kCastColour, "\"");
    case Edge::Kind::Write:
      return ", style=dashed";
    case Edge::Kind::Part:
      return ", style=dotted";
    case Edge::Kind::Argument:
      break;
  }
  return "";
}

/// A call with parts shares a frame with them.
void write_node(std::string& text, const Picture& picture,
                const std::vector<std::vector<size_t>>& parts, size_t index,
                const std::string& indent) {
  const Node& node = picture.nodes[index];
  const std::string line =
      concat("n", index, " [label=", label_of(node), ", ", style_of(node), "]");
  if (parts[index].empty()) {
    text += concat(indent, line, "\n");
    return;
  }
  text += concat(indent, "subgraph cluster_", index, " {\n");
  text += concat(indent, "  label=", quote_lines({node.title}), "\n");
  for (const size_t part : parts[index]) {
    write_node(text, picture, parts, part, indent + "  ");
  }
  text += concat(indent, "  ", line, "\n", indent, "}\n");
}

}  // namespace

std::string write_dot(const Picture& picture) {
  std::string text = R"(digraph calls {
  graph [fontname=Helvetica, fontsize=10, style=rounded, color=gray60, labeljust=l]
  node [fontname=Helvetica, fontsize=11, shape=box, style="rounded,filled"]
  edge [fontname=Helvetica, fontsize=9]
)";
  std::vector<std::vector<size_t>> parts(picture.nodes.size());
  for (size_t index = 0; index < parts.size(); ++index) {
    if (const auto parent = picture.nodes[index].parent) parts[*parent].push_back(index);
  }
  for (size_t index = 0; index < parts.size(); ++index) {
    if (!picture.nodes[index].parent) write_node(text, picture, parts, index, "  ");
  }
  for (const Edge& edge : picture.edges) {
    text += concat("  n", edge.from, " -> n", edge.to,
                   " [label=", quote_lines({edge.argument, edge.tensor}), style_of(edge), "]\n");
  }
  if (picture.dropped_calls != 0) {
    text += concat("  label=\"later calls that are not drawn: ", picture.dropped_calls, "\"\n");
  }
  return text + "}\n";
}

}  // namespace opsmith::detail
