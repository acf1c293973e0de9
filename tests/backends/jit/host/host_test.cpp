// The host's side of HIP and CUDA, against ../standin, whose kernels do nothing here.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

#include "backends/jit/installations.h"
#include "backends/jit/jit.h"
#include "backends/jit/module_compiler.h"
#include "base/disk.h"
#include "base/strings.h"
#include "device/device_fault.h"
#include "placement/placement.h"
#include "plan/builder.h"
#include "support/expect_error.h"
#include "support/files.h"
#include "support/random_model.h"

namespace candor::jit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// One product of a quantized matrix.
class Loaded {
 public:
  explicit Loaded(Device& device) {
    random_.add_matrix("w", WeightType::q4_0, 64, 64);
    Builder b(random_.tensors());
    plan_ = b.finish(b.root().linear(b.input(64), "w", 64));
    const LayerSpan whole{&device, 0};
    layout_ = place(plan_, {&whole, 1}, {.capacity = {1, 1, 1, 1}}).front();
    stage_ = device.load(plan_, layout_, {});
    stage_->upload(WeightId{0});
  }

  Ticket submit() {
    float* const numbers = numbers_.data();
    return stage_->submit(step_, {&numbers, 1}, {&numbers, 1});
  }
  void run() { stage_->wait(submit()); }

  std::string rung() const {
    const std::vector<Variant> variants = stage_->variants();
    return std::ranges::find(variants, "matvec", &Variant::kernel)->rung;
  }

 private:
  test::RandomTensors random_;
  Plan plan_;
  StageLayout layout_;
  Step step_{{0}, {{.rows = 1, .pages = {0}}}, {0}};
  std::array<float, 64> numbers_{};
  std::unique_ptr<Stage> stage_;
};

class EachApi : public testing::TestWithParam<Api> {
 protected:
  void SetUp() override {
    setenv("CANDOR_HOME", home.path().c_str(), 1);
    setenv("STANDIN_CARDS", GetParam() == Api::hip ? "gfx1036+,gfx1100" : "sm_87+,sm_90", 1);
    unsetenv("STANDIN_FAULT");
    unsetenv("STANDIN_REFUSES");
  }

  void TearDown() override { EXPECT_EQ(ask("standin_held"), 0) << "objects or contexts were left behind"; }

  static int ask(const char* name) {
    int (*function)() = nullptr;
    find_installation(GetParam()).value().runtime.find(name, function);
    return function();
  }

  static std::shared_ptr<Device> card(std::size_t index = 1) { return discover_at_risk(GetParam()).devices.at(index); }
  static void fail(const std::string& fault) { setenv("STANDIN_FAULT", fault.c_str(), 1); }

  test::TemporaryFolder home;
};

INSTANTIATE_TEST_SUITE_P(Module, EachApi, testing::Values(Api::hip, Api::cuda),
                         [](const auto& api) { return name_of(api.param); });

TEST_P(EachApi, DescribesEachCardAndHoldsNothingMeanwhile) {
  const gpu::Discovery found = discover_at_risk(GetParam());
  ASSERT_EQ(found.devices.size(), 2);
  EXPECT_EQ(ask("standin_held"), 0);
  EXPECT_EQ(found.devices[0]->info().kind, DeviceKind::integrated_gpu);
  const DeviceInfo& info = found.devices[1]->info();
  EXPECT_EQ(info.id, GetParam() == Api::hip ? "hip1" : "cuda1");
  EXPECT_EQ(info.kind, DeviceKind::discrete_gpu);
  EXPECT_EQ(info.detail, GetParam() == Api::hip ? "HIP 6.3.42134, gfx1100" : "CUDA 12.9, sm_90");
  EXPECT_EQ(info.pci_address, "0000:04:00.0");
  EXPECT_EQ(info.free_bytes, 7 * GiB);
}

TEST_P(EachApi, SaysWhyThereIsNoCard) {
  const auto problems = [] { return discover_at_risk(GetParam()).problems; };
  fail("init 3");
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("cannot start: the stand-in's fault (3)")));
  fail("retain_context 46");
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("number 0 cannot be used"), HasSubstr("cannot open the GPU")));
  fail("");
  setenv("STANDIN_CARDS", "", 1);
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("finds no GPU")));
}

TEST_P(EachApi, ListsACardThatIsTooFullToOpen) {
  fail("retain_context 2");
  EXPECT_EQ(card()->info().free_bytes, 0);
  EXPECT_EQ(card()->info().total_bytes, std::nullopt);
}

TEST_P(EachApi, AnExaminationTriesTheCompiler) {
  EXPECT_THAT(examine_at_risk(GetParam()).problems, ElementsAre());
  setenv("STANDIN_REFUSES", "KERNEL", 1);
  EXPECT_THAT(discover_at_risk(GetParam()).problems, ElementsAre());
  EXPECT_THAT(examine_at_risk(GetParam()).problems,
              ElementsAre(HasSubstr("KERNEL is not supported"), HasSubstr("an empty kernel for")));
}

TEST_P(EachApi, KeepsTwoCardsApartOnOneThread) {
  const std::shared_ptr<Device> first = card(0);
  const std::shared_ptr<Device> second = card(1);
  Loaded one(*first);
  Loaded other(*second);
  one.run();
  other.run();
  one.run();
  EXPECT_GT(ask("standin_held"), 0);
}

TEST_P(EachApi, EndsInOrderWithStepsInFlight) {
  const std::shared_ptr<Device> device = card();
  Loaded loaded(*device);
  EXPECT_NE(loaded.submit(), loaded.submit());
}

TEST_P(EachApi, ReportsAFailureToLoadAndLeavesNothingBehind) {
  for (const auto& [fault, message] : std::map<std::string, std::string>{{"allocate 2", "smaller context"},
                                                                         {"allocate_on_host 2", "cannot pin"},
                                                                         {"create_stream 1", "cannot create a stream"},
                                                                         {"create_event 1", "cannot create an event"},
                                                                         {"load_module 209", "cannot load a kernel"},
                                                                         {"find_kernel 500", "cannot find a kernel"}}) {
    fail(fault);
    EXPECT_ERROR(Loaded{*card()}, message);
    EXPECT_EQ(ask("standin_held"), 0) << fault;
  }
}

TEST_P(EachApi, TakesAFailureUnderWayForAFaultOfTheDevice) {
  for (const char* const fault : {"launch 719", "wait_for_event 700", "read 700", "create_event 700"}) {
    fail("");
    const std::shared_ptr<Device> device = card();
    Loaded loaded(*device);
    loaded.run();
    fail(fault);
    EXPECT_THROW(loaded.run(), DeviceFault) << fault;
  }
}

TEST_P(EachApi, ShowsTheCompilersLogOnceAndStepsDown) {
  setenv("STANDIN_REFUSES", "DOT(", 1);
  const std::shared_ptr<Device> device = card();
  testing::internal::CaptureStderr();
  EXPECT_EQ(Loaded(*device).rung(), "subgroup");
  const std::string notice = testing::internal::GetCapturedStderr();
  EXPECT_THAT(notice, HasSubstr("matvec.integer-dot is replaced by matvec.subgroup"));
  EXPECT_THAT(notice, HasSubstr("error: DOT( is not supported"));
  testing::internal::CaptureStderr();
  EXPECT_EQ(Loaded(*device).rung(), "subgroup");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");

  setenv("STANDIN_REFUSES", "BARRIER", 1);
  setenv("CANDOR_HOME", (home.path() / "empty").c_str(), 1);
  EXPECT_ERROR(Loaded{*card()}, "error: BARRIER is not supported");
}

TEST_P(EachApi, CompilesOnceForEachChipAndAgainIfTheFileIsDamaged) {
  const auto compilations = [](std::size_t index) {
    const int before = ask("standin_compilations");
    EXPECT_EQ(Loaded(*card(index)).rung(), "integer-dot");
    return ask("standin_compilations") - before;
  };
  const int all = compilations(1);
  EXPECT_GT(all, 0);
  EXPECT_EQ(compilations(1), 0);
  std::ofstream(list_folder(list_folder(home.path() / "cache" / "jit").front()).front(), std::ios::app) << "x";
  EXPECT_EQ(compilations(1), 1);
  EXPECT_EQ(compilations(0), all);
}

TEST(Hip, ACardThatIsLeftOutRenamesNoOther) {
  setenv("STANDIN_CARDS", "unheard-of,gfx1100", 1);
  unsetenv("STANDIN_FAULT");
  const gpu::Discovery found = discover_at_risk(Api::hip);
  ASSERT_EQ(found.devices.size(), 1);
  EXPECT_EQ(found.devices[0]->info().id, "hip1");
}

TEST(Architecture, GivesEachChipItsRungs) {
  const auto rungs = [](const std::string& chip) {
    const Architecture architecture(chip.starts_with("sm") ? Api::cuda : Api::hip, chip);
    return std::pair(architecture.multipliers().integer_dot, architecture.fragments());
  };
  for (const char* chip : {"gfx803", "gfx900:xnack-", "gfx90c", "gfx1010:xnack-", "sm_60"})
    EXPECT_EQ(rungs(chip), std::pair(false, Fragments::none)) << chip;
  for (const char* chip :
       {"gfx906:sramecc+:xnack-", "gfx90a", "gfx1012", "gfx1031", "gfx1250", "gfx1300", "sm_61", "sm_120"})
    EXPECT_EQ(rungs(chip), std::pair(true, Fragments::none)) << chip;
  EXPECT_EQ(rungs("gfx1103"), std::pair(true, Fragments::gfx11));
  EXPECT_EQ(rungs("gfx1151"), std::pair(true, Fragments::gfx11));
  EXPECT_EQ(rungs("gfx1201"), std::pair(true, Fragments::gfx12));
  for (const char* chip : {"", "gfx", "gfx11", "Navi 31", "gfx11-generic"})
    EXPECT_ERROR(rungs(chip), "no compiler would know");
}

}  // namespace
}  // namespace candor::jit
