// What the checks conclude, apart from how it is printed.
#pragma once

#include <algorithm>

#include "tools/weir/doctor/parse.h"

namespace weir::doctor {

// A failure stops the node. A warning slows it, or stops it only in some set-ups.
enum class Verdict : uint8_t { kOk, kUnknown, kWarning, kFailure };

struct Fix {
  std::string advice;
  Strings commands;     // for a shell, quoted
  std::string caution;  // what else the fix could break
};

struct Finding {
  std::string check;
  Verdict verdict = Verdict::kOk;
  std::string text;
  Fix fix;
};

struct Section {
  std::string subject;
  std::string description;
  std::vector<Finding> findings;

  void ok(const char* check, std::string text) {
    findings.push_back({check, Verdict::kOk, std::move(text)});
  }
  void unknown(const char* check, std::string reason) {
    findings.push_back({check, Verdict::kUnknown, std::move(reason)});
  }
  void warn(const char* check, std::string text, Fix fix) {
    findings.push_back({check, Verdict::kWarning, std::move(text), std::move(fix)});
  }
  void fail(const char* check, std::string text, Fix fix) {
    findings.push_back({check, Verdict::kFailure, std::move(text), std::move(fix)});
  }
};

struct Diagnosis {
  std::vector<Section> sections;
  Strings notes;

  ptrdiff_t count(Verdict verdict) const {
    ptrdiff_t total = 0;
    for (const Section& section : sections)
      total += std::ranges::count(section.findings, verdict, &Finding::verdict);
    return total;
  }
};

}  // namespace weir::doctor
