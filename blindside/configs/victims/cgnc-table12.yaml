# CGNC's Table 12: vision transformers. The paper does not identify the weights; these are our best matches.
model:
  victims+:
    - timm:vit_base_patch16_224.augreg2_in21k_ft_in1k
    - timm:cait_s24_224.fb_dist_in1k
    - timm:visformer_small.in1k
    - timm:deit_base_distilled_patch16_224.fb_in1k
    - timm:levit_256.fb_dist_in1k
    - timm:tnt_s_legacy_patch16_224.in1k
