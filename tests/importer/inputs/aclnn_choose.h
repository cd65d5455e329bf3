#ifdef __cplusplus
extern "C" {
#endif
__attribute__((visibility("default")))
aclnnStatus aclnnChooseGetWorkspaceSize(const aclTensor *x, aclTensor *stateRef, const aclIntArray *axesOptional,
    char *mode, double p, const aclBoolArray *mask, const aclTensor *yOut, const aclTensor *zOutOptional,
    uint64_t *workspaceSize, aclOpExecutor **executor);
#ifdef __cplusplus
}
#endif
