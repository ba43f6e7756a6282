#include "tools/weir/inspect/summary.h"

#include "common/base/name.h"
#include "common/fabric/fabric_file.h"
#include "tools/weir/inspect/job_list.h"
#include "tools/weir/inspect/job_report.h"
#include "tools/weir/inspect/unsealer.h"

namespace weir::inspect {
namespace {

constexpr size_t kMaxNames = 1024;
constexpr size_t kMaxWarnings = 16;
constexpr size_t kMaxReportBytes = 2 << 20;
// Parsing TOML can take a hundred times as much memory as the text.
constexpr size_t kMaxFabric = 1 << 20;

class Summarizer {
 public:
  explicit Summarizer(const InspectOptions& options)
      : udp_port_(options.udp_port),
        unsealer_(options.keys,
                  options.tenant.empty() ? std::string(kDefaultTenant) : options.tenant),
        jobs_([this](const JobTrace& job) { add_job(job); }) {}

  void operator()(const SectionStart& section);
  void operator()(const CapturedFrame& frame);
  void operator()(const Gap& gap) {
    summary_.missed_frames += std::min(gap.frames, UINT64_MAX - summary_.missed_frames);
    // A gap before the first frame is only what a ring capture overwrote, and not a hole in a job.
    has_gaps_ |= section_has_frames_;
  }
  void operator()(const TurnEnd& /*turn*/) {}
  Summary finish(const std::vector<std::string>& reader_warnings);

 private:
  void read_fabric(const Description& description);
  void end_section();
  void take_pause(const Mac& sender);
  void take_roce(const Dissection& found);
  void take_weir(const DissectedFrame& frame);
  void take_control(const DissectedFrame& frame);
  void add_job(const JobTrace& job);
  void warn(std::string_view text);

  std::optional<uint16_t> udp_port_;
  Unsealer unsealer_;
  JobList jobs_;
  std::string fabric_text_;
  std::optional<Fabric> fabric_;
  Names names_;
  Duration section_start_ = Duration::max();
  Duration section_end_{};
  uint64_t unopened_ = 0;
  size_t report_bytes_ = 0;
  bool has_waits_ = false;
  bool has_gaps_ = false;
  bool section_has_frames_ = false;
  Summary summary_;
};

void Summarizer::warn(std::string_view text) {
  if (summary_.warnings.size() < kMaxWarnings && std::ranges::count(summary_.warnings, text) == 0)
    summary_.warnings.emplace_back(text);
}

// Nothing says what happened between two sections, so each has jobs of its own.
void Summarizer::end_section() {
  jobs_.close_all(section_end_);
  if (section_end_ > section_start_) summary_.seconds += to_seconds(section_end_ - section_start_);
  section_start_ = Duration::max();
  section_end_ = {};
}

void Summarizer::operator()(const SectionStart& section) {
  section_has_frames_ = false;
  end_section();
  read_fabric(section.description.value_or(Description{}));
  if (section.description && summary_.captured_at.size() < kMaxNames)
    summary_.captured_at.insert(section.description->node.substr(0, kMaxNameBytes));
}

void Summarizer::read_fabric(const Description& description) {
  const std::string& text = description.fabric;
  if (text == fabric_text_) return;
  fabric_text_ = text;
  fabric_.reset();
  try {
    if (!text.empty() && text.size() <= kMaxFabric) fabric_ = parse_fabric(text, "fabric");
  } catch (const Error&) {
    warn("the capture's fabric file cannot be read, so nodes go by their addresses" +
         hint_at_release(description));
  }
  if (text.size() > kMaxFabric)
    warn("the capture's fabric file is too long to read, so nodes go by their addresses");
  names_ = fabric_ ? Names(*fabric_) : Names();
  unsealer_.forget_unmatched();
}

void Summarizer::operator()(const CapturedFrame& frame) {
  section_has_frames_ = true;
  ++summary_.frames;
  summary_.bytes += frame.original_size;
  if (!summary_.start) summary_.start = frame.time;
  section_start_ = std::min(section_start_, frame.time);
  section_end_ = std::max(section_end_, frame.time);
  const Dissection found =
      dissect(frame, udp_port_.value_or(fabric_ ? fabric_->udp_port : kRoceUdpPort));
  using enum Dissection::Type;
  if (found.type == kRoce) take_roce(found);
  if (found.type == kPause) take_pause(found.sender);
  if (found.type == kMalformed) ++summary_.malformed_frames;
  if (found.type == kUnknownLink)
    warn(fmt::format("frames of link type {} are only counted", frame.link_type));
}

void Summarizer::take_pause(const Mac& sender) {
  ++summary_.pauses;
  const std::string name = names_.of(sender);
  if (summary_.pauses_by_sender.size() == kMaxNames && !summary_.pauses_by_sender.contains(name)) {
    return warn("too many nodes send pauses to list them all");
  }
  ++summary_.pauses_by_sender[name];
}

void Summarizer::take_roce(const Dissection& found) {
  ++summary_.roce_frames;
  if (found.icrc == Dissection::Icrc::kBad) ++summary_.bad_icrc;
  if (found.icrc == Dissection::Icrc::kUnchecked) ++summary_.unchecked_icrc;
  if (found.is_marked) ++summary_.ecn_marked;
  if (found.is_cnp) ++summary_.cnps;
  if (!found.is_weir) return;
  ++summary_.weir_frames;
  if (found.weir_frame) return take_weir(*found.weir_frame);
  if (found.icrc == Dissection::Icrc::kUnchecked)
    return warn("some Weir headers are cut off; capture at least 256 bytes of each frame");
  warn(fmt::format(
      "some Weir headers are malformed, or of another protocol version than {}; if a later release "
      "than {} sent them, upgrade Weir",
      kProtocolVersion, WEIR_VERSION));
}

void Summarizer::take_weir(const DissectedFrame& frame) {
  const Header& header = frame.header;
  if (header.sealing != Sealing::kClear) ++summary_.sealed_frames;
  if (header.sealing == Sealing::kHandshake || header.kind > Kind::kControl) return;
  if (header.kind == Kind::kControl) return take_control(frame);
  // Match keys on data frames too, or a capture without control messages would report them unused.
  if (frame.sealed) unsealer_.recognise(frame, fabric_ ? &*fabric_ : nullptr);
  if (header.lane >= kMaxLanes || header.sender >= kMaxRanks)
    return warn("some Weir headers name impossible lanes or ranks");
  if (!jobs_.take_data(frame)) ++summary_.repeated_frames;
}

void Summarizer::take_control(const DissectedFrame& frame) {
  const bool is_clear = frame.header.sealing == Sealing::kClear;
  const auto payload =
      is_clear ? frame.payload : unsealer_.open(frame, fabric_ ? &*fabric_ : nullptr);
  const auto message = payload ? parse_control(*payload, frame.header.tenant) : std::nullopt;
  if (message) return jobs_.take_control(frame, *message);
  if (is_clear ? frame.payload.size() < frame.payload_bytes : !frame.sealed) {
    return warn("some control messages are cut off, so jobs may lack their names and errors");
  }
  if (payload) return warn("some control messages are malformed");
  ++unopened_;
}

// On overflow the latest jobs are kept, as a capture is usually taken for what happened last.
void Summarizer::add_job(const JobTrace& job) {
  JobReport report = report_job(job, names_);
  summary_.retransmits += report.retransmits;
  summary_.forgiven += report.forgiven;
  has_waits_ |= !job.waits.empty();
  if (job.progress.collectives.has_overflowed())
    warn("a job has too many kinds and sizes of collective to list them all");
  if (report.is_abridged) warn("a job has too many senders or epochs to list them all");
  report_bytes_ += summary_.jobs.emplace_back(std::move(report.json)).size();
  for (; report_bytes_ > kMaxReportBytes && summary_.jobs.size() > 1; summary_.jobs.pop_front()) {
    report_bytes_ -= summary_.jobs.front().size();
    ++summary_.jobs_omitted;
  }
}

Summary Summarizer::finish(const std::vector<std::string>& reader_warnings) {
  end_section();
  std::vector<std::string>& warnings = summary_.warnings;
  warnings.insert(warnings.begin(), reader_warnings.begin(), reader_warnings.end());
  for (const KeyFile& file : unsealer_.files()) {
    if (file.has_matched) continue;
    warnings.push_back(
        fmt::format("the key {} fits no frame of this capture; {}", file.path.string(),
                    summary_.sealed_frames == 0 ? "none is sealed"
                    : fabric_                   ? "check that it is from this run"
                              : fmt::format("if its tenant is not '{}', name that with --tenant",
                                            unsealer_.tenant())));
  }
  if (unopened_ > 0)
    warnings.push_back(
        fmt::format("{} sealed control messages were not read, so jobs may lack their names and "
                    "errors; give each tenant's key with --key",
                    unopened_));
  if (jobs_.has_overflowed())
    warnings.emplace_back(
        "there are too many jobs or connections at once to follow, so some jobs are listed in "
        "pieces");
  if (summary_.jobs_omitted > 0)
    warnings.push_back(
        fmt::format("there are too many jobs to list, so {} early ones are only in the totals",
                    summary_.jobs_omitted));
  if (has_waits_ && has_gaps_)
    warnings.emplace_back("the capture missed frames, so what seems awaited may have been sent");
  return std::move(summary_);
}

}  // namespace

Summary summarize_capture(const InspectOptions& options) {
  Summarizer summarizer(options);
  CaptureReader reader(options.capture);
  while (const auto record = reader.next()) std::visit(summarizer, *record);
  return summarizer.finish(reader.warnings());
}

}  // namespace weir::inspect
