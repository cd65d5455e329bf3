aclnnStatus aclnnMixGetWorkspaceSize(const aclTensor* x, const aclTensor* mask, int64_t mode, aclTensor* out,
                                     uint64_t* workspaceSize, aclOpExecutor** executor);
