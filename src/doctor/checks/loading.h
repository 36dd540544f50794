// Turns what would stop the dynamic loader into causes and fixes.
#pragma once

#include "doctor/checks/exam.h"
#include "doctor/system/loader.h"

namespace hexkiln::doctor {

void ReportProblems(Exam& exam, const LibraryPath& path,
                    const std::vector<Loader::Problem>& problems, Severity severity);

// `asker` says who wants it: "libx.so needs".
void ReportMissing(Exam& exam, const LibraryPath& path, std::string_view asker,
                   std::string_view name, const Loader::Lookup& lookup, Severity severity);

// Of a file that is damaged, or is for another machine or C library.
void ReportUnusable(Exam& exam, const Located& file, Severity severity);

// "/opt/lib, the system's folders; /opt/lib/libx.so is a link to ..."
std::string DescribeLookup(const Loader::Lookup& lookup);

}  // namespace hexkiln::doctor
