// A plugin for clang-tidy. Version 19 runs every check on the system headers too, and then drops
// what it found there. That takes most of its time, so this plugin leaves those headers out.

#include <clang/AST/ASTConsumer.h>
#include <clang/AST/ASTContext.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Frontend/FrontendPluginRegistry.h>

#include <memory>
#include <string>
#include <vector>

namespace {

struct scope_setter : clang::ASTConsumer {
  void HandleTranslationUnit(clang::ASTContext& context) override {
    std::vector<clang::Decl*> ours;
    // Precompiled headers are all system headers, so they need not be loaded.
    for (auto* declaration : context.getTranslationUnitDecl()->noload_decls()) {
      if (!context.getSourceManager().isInSystemHeader(declaration->getLocation())) {
        ours.push_back(declaration);
      }
    }
    context.setTraversalScope(ours);
  }
};

struct plugin : clang::PluginASTAction {
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& /*compiler*/,
                                                        llvm::StringRef /*file*/) override {
    return std::make_unique<scope_setter>();
  }

  bool ParseArgs(const clang::CompilerInstance& /*compiler*/,
                 const std::vector<std::string>& /*arguments*/) override {
    return true;
  }

  ActionType getActionType() override { return AddBeforeMainAction; }
};

// NOLINTNEXTLINE(cert-err58-cpp): Clang finds a plugin through such an object.
const clang::FrontendPluginRegistry::Add<plugin> registration{"skip-system-headers", ""};

}  // namespace
