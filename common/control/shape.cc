#include "common/control/shape.h"

#include <algorithm>
#include <set>
#include <utility>

namespace weir::plan {
namespace {

bool has(const Shape& shape, NodeId node) {
  return node == shape.root || shape.parents.contains(node);
}

// Gives `to` those children of `from` that `should_move`.
Shape with_children_moved(Shape shape, NodeId from, NodeId to, auto should_move) {
  for (auto& [child, parent] : shape.parents) {
    if (parent == from && should_move(child)) parent = to;
  }
  return shape;
}

Shape with_all_children_moved(Shape shape, NodeId from, NodeId to) {
  return with_children_moved(std::move(shape), from, to, [](NodeId) { return true; });
}

Shape replacing(const Shape& old, NodeId aggregator, NodeId stranger) {
  Shape shape = with_all_children_moved(old, aggregator, stranger);
  if (aggregator == shape.root) {
    shape.root = stranger;
  } else {
    shape.parents[stranger] = shape.parents.extract(aggregator).mapped();
  }
  return shape;
}

Shape inserting_below(const Topology& topology, const Shape& old, NodeId aggregator,
                      NodeId stranger) {
  Shape shape = with_children_moved(old, aggregator, stranger, [&](NodeId child) {
    return topology.hops(child, stranger) < topology.hops(child, aggregator);
  });
  shape.parents[stranger] = aggregator;
  return shape;
}

Shape rooted_at(Shape shape, NodeId node) {
  shape.parents.erase(node);
  shape.parents[std::exchange(shape.root, node)] = node;
  return shape;
}

// Each child alone, and with the siblings whose first link leads to the same node.
void add_adoptions(const Graph& graph, const Shape& shape, NodeId adopter,
                   std::vector<Shape>& shapes) {
  for (const auto& [child, parent] : shape.parents) {
    if (child == adopter || parent == adopter) continue;
    Shape adopted = shape;
    adopted.parents[child] = adopter;
    const NodeId beside = graph.links_from(child).front().to;
    Shape with_siblings = with_children_moved(adopted, parent, adopter, [&](NodeId sibling) {
      return sibling != adopter && graph.links_from(sibling).front().to == beside;
    });
    if (!has(shape, adopter)) adopted.parents[adopter] = with_siblings.parents[adopter] = parent;
    if (with_siblings.parents != adopted.parents) shapes.push_back(std::move(with_siblings));
    shapes.push_back(std::move(adopted));
  }
}

// A new aggregator saves nothing until it has two children.
void add_pairings(const Shape& shape, NodeId stranger, std::vector<Shape>& shapes) {
  for (auto one = shape.parents.begin(); one != shape.parents.end(); ++one) {
    for (auto other = std::next(one); other != shape.parents.end(); ++other) {
      if (one->second != other->second) continue;
      Shape& paired = shapes.emplace_back(shape);
      paired.parents[stranger] = one->second;
      paired.parents[one->first] = paired.parents[other->first] = stranger;
    }
  }
}

}  // namespace

Shape shape_of(const Demand& demand, const Tree& tree) {
  Shape shape{tree.vertices[0].node};
  for (const Tree::Vertex& vertex : std::span(tree.vertices).subspan(1)) {
    shape.parents[vertex.node] = tree.vertices[vertex.parent].node;
  }
  for (size_t rank = 0; rank < demand.hosts.size(); ++rank) {
    shape.parents[demand.hosts[rank]] = tree.vertices[tree.entries[rank]].node;
  }
  return shape;
}

std::optional<Tree> tree_of(const Demand& demand, const Shape& shape, uint16_t lanes) {
  Tree tree{{{shape.root}}, {}, lanes};
  std::map<NodeId, uint16_t> indexes{{shape.root, 0}};
  std::vector<NodeId> chain;
  for (const NodeId host : demand.hosts) {
    NodeId node = shape.combining_hosts.contains(host) ? host : shape.parents.at(host);
    for (; !indexes.contains(node); node = shape.parents.at(node)) {
      if (chain.size() > shape.parents.size()) return {};
      chain.push_back(node);
    }
    uint16_t index = indexes[node];
    for (; !chain.empty(); chain.pop_back()) {
      tree.vertices.push_back({chain.back(), index});
      index = indexes[chain.back()] = static_cast<uint16_t>(tree.vertices.size() - 1);
    }
    tree.entries.push_back(index);
  }
  return tree;
}

Funnel::Funnel(const Network& network, const Demand& demand, NodeId root, size_t turn)
    : network_(network), demand_(demand), root_(root) {
  for (const NodeId host : demand.hosts) lead_to_root(host, turn);
  std::ranges::sort(forwarders_, std::greater());
}

void Funnel::lead_to_root(NodeId host, size_t turn) {
  const Topology& topology = network_.topology();
  for (NodeId node = host; node != root_ && !next_.contains(node); node = next_[node]) {
    const std::vector<DirectedLink> links = topology.next_hops(node, root_);
    const auto joining = std::ranges::find_if(
        links, [&](const DirectedLink& link) { return next_.contains(link.to); });
    next_[node] = joining != links.end() ? joining->to : links[turn % links.size()].to;
    if (node != host) forwarders_.emplace_back(topology.hops(node, root_), node);
  }
}

Shape Funnel::shape(unsigned levels) const {
  struct Inflow {
    unsigned streams = 0;
    unsigned levels = 0;
  };
  std::map<NodeId, Inflow> inflows;
  for (const NodeId host : demand_.hosts) ++inflows[next_.at(host)].streams;
  std::set<NodeId> aggregators{root_};
  for (const auto& [distance, node] : forwarders_) {
    Inflow inflow = inflows[node];
    if (inflow.streams > 1 && inflow.levels < levels && network_.is_switch_with_pool(node)) {
      aggregators.insert(node);
      inflow = {1, inflow.levels + 1};
    }
    Inflow& above = inflows[next_.at(node)];
    above = {above.streams + inflow.streams, std::max(above.levels, inflow.levels)};
  }
  Shape shape{root_};
  for (auto [node, parent] : next_) {
    if (!aggregators.contains(node) && !network_.topology().graph().is_host(node)) continue;
    while (!aggregators.contains(parent)) parent = next_.at(parent);
    shape.parents[node] = parent;
  }
  return shape;
}

Shape without(Shape shape, NodeId aggregator) {
  const NodeId parent = shape.parents.extract(aggregator).mapped();
  return with_all_children_moved(std::move(shape), aggregator, parent);
}

std::vector<Shape> neighbours(const Network& network, const Shape& shape) {
  std::vector<Shape> shapes;
  for (const NodeId node : network.switches_with_pools()) {
    add_adoptions(network.topology().graph(), shape, node, shapes);
    if (!has(shape, node)) {
      add_pairings(shape, node, shapes);
      continue;
    }
    if (node != shape.root) {
      shapes.push_back(without(shape, node));
      shapes.push_back(rooted_at(shape, node));
    }
    for (const NodeId stranger : network.switches_with_pools()) {
      if (has(shape, stranger)) continue;
      shapes.push_back(replacing(shape, node, stranger));
      shapes.push_back(inserting_below(network.topology(), shape, node, stranger));
    }
  }
  return shapes;
}

}  // namespace weir::plan
