// The nodes and edges of a call graph, and their text in Graphviz's DOT.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace opsmith::detail {

struct Picture {
  struct Node {
    enum class Kind : uint8_t { Input, Call, Backward };

    /// Like casts, of the node's call or of parts that are not drawn.
    struct Cast {
      std::string text;
      int64_t count;
    };

    Kind kind;
    std::optional<size_t> parent = {};  // the call of which it is a part
    std::string title = {};
    std::vector<std::string> options = {};  // the arguments that are not tensors
    std::vector<Cast> casts = {};
    std::vector<std::string> results = {};
    std::optional<std::string> error = {};
  };

  struct Edge {
    enum class Kind : uint8_t {
      Argument,
      CastArgument,
      Write,  // through another view of the argument's storage
      Part,   // to the call of which it is a part
    };

    size_t from;
    size_t to;
    Kind kind;
    std::string argument = {};
    std::string tensor = {};  // empty if `from` says it all
  };

  std::vector<Node> nodes;  // each after its parent
  std::vector<Edge> edges;
  int64_t dropped_calls = 0;
};

std::string write_dot(const Picture& picture);

}  // namespace opsmith::detail
