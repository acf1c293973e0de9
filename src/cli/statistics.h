#pragma once

#include <cmath>

namespace candor::cli {

// The mean and spread of a sample, by Welford's method.
class Statistics {
 public:
  void add(double value) {
    const double from_old_mean = value - mean_;
    mean_ += from_old_mean / ++count_;
    squares_ += from_old_mean * (value - mean_);
  }

  double mean() const { return mean_; }
  double standard_deviation() const { return count_ > 1 ? std::sqrt(squares_ / (count_ - 1)) : 0; }
  double standard_error() const { return standard_deviation() / std::sqrt(count_); }

 private:
  double count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

}  // namespace candor::cli
